"""The one solver for generalized linear models: Fisher scoring, with a quadratic penalty and step halving.

A design matrix here has a row for each coefficient and a column for each row of data. A penalty is a matrix
P, which adds b'Pb / 2 to the loss: a normal prior on the coefficients b, with the precision P.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mgraph.estimate.arrays import Floats


class Expansion(NamedTuple):
    """A negative log-likelihood at some coefficients, with its negated gradient and its expected Hessian."""

    loss: float
    score: Floats
    information: Floats


class Solution(NamedTuple):
    coefficients: Floats
    step: Floats  # the one that would come next, which stays large if the coefficients diverge
    inverse: Floats  # of the penalized information


class LinkFunction(NamedTuple):
    """A canonical link. With a linear predictor eta, a row's loss is cumulant(eta) - y eta."""

    name: str
    mean: Callable[[Floats], Floats]  # from eta
    variance: Callable[[Floats], Floats]  # from the mean; also the mean's derivative in eta
    cumulant: Callable[[Floats], Floats]

    def expand(self, design: Floats, target: Floats, weights: Floats, coefficients: Floats) -> Expansion:
        eta = coefficients @ design
        mean = self.mean(eta)
        loss = weights @ (self.cumulant(eta) - target * eta)
        return expansion(loss, design, weights * (target - mean), weights * self.variance(mean))


def softplus(eta: NDArray[Any]) -> NDArray[Any]:
    """log(1 + exp(eta)), several times as fast as numpy's logaddexp."""
    return np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta)))


IDENTITY = LinkFunction("linear", lambda eta: eta, np.ones_like, lambda eta: eta * eta / 2)
LOGIT = LinkFunction("logistic", expit, lambda mean: mean * (1 - mean), softplus)


def expansion(loss: Floats | float, design: Floats, residuals: Floats, weights: Floats) -> Expansion:
    """The expansion of a weighted regression, from its working weights and its weighted residuals."""
    if weights.min(initial=0) < 0:
        return Expansion(float(loss), design @ residuals, (design * weights) @ design.T)
    scaled = design * np.sqrt(weights)  # a matrix times its own transpose takes half the work
    return Expansion(float(loss), design @ residuals, scaled @ scaled.T)


def inverted(matrix: Floats) -> Floats:
    """The inverse of an information matrix, which is scaled first so that its units do not matter."""
    scale = np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)) ** -0.5
    scale = scale[..., :, None] * scale[..., None, :]
    return np.linalg.inv(matrix * scale) * scale


def newton_step(at: Expansion, coefficients: Floats, penalty: Floats) -> Solution:
    """The step to the minimum of the penalized expansion. Leading axes hold separate regressions."""
    inverse = inverted(at.information + penalty)
    return Solution(coefficients, (inverse @ (at.score - coefficients @ penalty)[..., None])[..., 0], inverse)


def descend(
    expand: Callable[[Floats], Expansion], at: Expansion, start: Solution, penalty: Floats
) -> tuple[Floats, Expansion]:
    """Takes the step, halved until the penalized loss does not rise. Gives where it ends."""

    def loss(there: Expansion, coefficients: Floats) -> float:
        return there.loss + float(coefficients @ penalty @ coefficients) / 2

    before = loss(at, start.coefficients)
    for halvings in range(30):
        there = expand(moved := start.coefficients + start.step / 2**halvings)
        if loss(there, moved) <= before + 1e-13 * abs(before) + 1e-14:  # rounding is no rise
            return moved, there
    return start.coefficients, at


def fisher_scoring(
    expand: Callable[[Floats], Expansion], start: Floats, penalty: Floats, tolerance: float, limit: int = 100
) -> Solution:
    """Minimizes the penalized loss, until a step's squared length in standard errors is `tolerance`."""
    at = expand(start)
    solution = newton_step(at, start, penalty)
    for _ in range(limit):
        if solution.step @ (at.score - penalty @ solution.coefficients) <= tolerance:
            break
        moved, at = descend(expand, at, solution, penalty)
        if moved is solution.coefficients:
            break
        solution = newton_step(at, moved, penalty)
    return solution
