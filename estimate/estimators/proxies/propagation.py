"""How the error of a fitted latent model carries into an estimate made from its posteriors."""

from __future__ import annotations

from typing import Any

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.estimators.proxies.anderson import EMStep, State, fixed_point
from mgraph.estimate.estimators.proxies.choose import Latent
from mgraph.estimate.estimators.proxies.factors import SHARED
from mgraph.estimate.estimators.proxies.posterior import Tilt


def propagated(model: Latent, tilt: Tilt) -> Floats:
    """Each row's influence, through the model's parameters, on the total of the tilt's posterior means.

    That is the row's score times the inverse information times the total's gradient. The last two are
    how far the fit moves when each row's prior is multiplied by exp(tilt), so no Hessian is formed.
    """
    spread = tilt.variances(model.posterior)
    if spread.max() < 1e-200:
        return np.zeros(len(spread))
    # A finite difference: small enough to be linear in every row, and large enough for single precision.
    size = min(0.003 / np.sqrt(spread.mean()), 0.1 / np.sqrt(spread.max()))
    start: Any = model.parameters
    small, rest = tilt.scaled(size), model.step(start).state

    def step(state: State) -> EMStep[None]:
        # Less the step that the fit had left to take, which would drown the tilt's.
        moved = zip(model.step(state, small).state, rest, start, strict=True)
        return EMStep([new - old + origin for new, old, origin in moved], None)

    first = step(start).state
    moves = [new - old for new, old in zip(first[:SHARED], start, strict=False)]
    tolerance = max(0.02 * max(np.sqrt(np.mean(move**2)) for move in moves), 1e-6)
    end = fixed_point(step, first, tolerance, 40, SHARED).state
    opposite = [2 * origin - part for origin, part in zip(start, end, strict=True)]
    fitted: Any = model
    ahead, behind = (fitted.row_likelihoods(start._make(state), model.found) for state in (end, opposite))
    influence = (ahead - behind) / (2 * size)
    return influence - influence @ model.context.weights / model.context.size
