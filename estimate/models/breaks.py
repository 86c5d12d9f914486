"""Score tests for what a spline misses in a quantity: values that are codes in no order, and jumps."""

from __future__ import annotations

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.models.basis import Dummies, Feature, Threshold, main_effects

JUMP_SCORE = 16.0  # z = 4, which noise passes once in 16,000 tries: under 1% for 100 distinct thresholds
FEWEST_BEYOND = 15  # rows on each side of a jump, so that their mean residual is near normal


def acts_as_code(codes: Dummies, values: Floats, residuals: Floats, wiggly: bool) -> bool:
    """Whether the weighted residuals differ between the whole-number values by more than chance.

    The statistic is the z of a random effect for each value. A false alarm costs little, as the effects are
    then shrunk away, so z > 1 will do; but z > 3 where over 100 effects would slow the fit. A `wiggly` spline
    has already taken up part of the differences between a few codes, and is evidence enough.
    """
    cells = np.searchsorted(codes.levels, values)
    totals, squares = np.bincount(cells, residuals), np.bincount(cells, residuals**2)
    z = (totals @ totals - squares.sum()) / (np.sqrt(2 * squares @ squares) + 1e-300)
    return bool(wiggly or z > 1) if len(codes.levels) <= 100 else bool(z > 3)


def jump(quantity: Feature, rows: Indices, residuals: Floats) -> Threshold | None:
    """The step that best explains the weighted residuals beyond the feature's spline, if it is not chance."""
    values = quantity.on(rows)
    order = np.argsort(values)
    values, residuals = values[order], residuals[order]
    spline = main_effects([quantity], rows)[:, order]
    spline = np.linalg.solve(np.linalg.cholesky(spline @ spline.T + 1e-6 * np.eye(len(spline))), spline)
    residuals = residuals - spline @ residuals @ spline
    unexplained = np.arange(1, len(rows) + 1) - (spline.cumsum(axis=1) ** 2).sum(axis=0)
    scores = residuals.cumsum() ** 2 / (np.maximum(unexplained, 1) * residuals.var() + 1e-300)
    scores = (scores[:-1] * (np.diff(values) > 0))[FEWEST_BEYOND:-FEWEST_BEYOND]
    if not len(scores) or scores.max() < JUMP_SCORE:
        return None
    place = int(scores.argmax()) + FEWEST_BEYOND
    return Threshold((values[place] + values[place + 1]) / 2, 1 - place / len(rows))
