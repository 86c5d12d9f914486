"""Every allowance that an interval makes for the sample's being small."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mgraph.estimate.arrays import Floats

TAIL = 0.025  # on each side of a 95% interval
MAX_LEVERAGE = 0.75  # the bound of Fay and Graubard (2001), as in R's saws and geex


def degrees_of_freedom(sizes: NDArray[Any]) -> int:
    """The design's degrees of freedom, from the number of sampling units in each stratum."""
    return int(sizes.sum()) - len(sizes)


@cache
def critical_value(freedom: int) -> float:
    """The number of standard errors on each side of an estimate, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - TAIL))


def leave_one_out(residuals: Floats, leverage: Floats | float) -> Floats:
    """Each row's residual from a fit without that row, which is what a jackknife would see (HC3).

    A model leans toward its own rows, by their leverage h. For least squares with a fixed penalty, the
    residual from the other rows is exactly e / (1 - h). Every model that an estimator leans on has this
    correction. Tables, and a regression that is itself the query, have none, as in survey software.
    """
    return residuals / (1 - np.minimum(leverage, MAX_LEVERAGE))


def unseen_risk(cases: float) -> float:
    """The exact upper limit for the risk of an event that none of these cases shows: (1 - p)^n = TAIL."""
    return 1 - TAIL ** (1 / max(cases, 1))
