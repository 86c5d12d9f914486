"""The estimates along delta, and where a conclusion tips."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np

from mgraph.estimate.estimands.base import Estimand
from mgraph.estimate.estimators.imputation.rows import Imputation
from mgraph.estimate.estimators.imputation.tilting import TiltedLaw
from mgraph.estimate.inference.intervals import figures
from mgraph.estimate.inference.variance import Variance
from mgraph.model.diagnostics import CurvePoint

Shifted = Imputation | TiltedLaw

SEARCHED = (0.25, 0.5, 1, 2, 4, 8, 16)  # in units of `unit`, on each side of 0


class DeltaCurve:
    """`unit` is a large but credible delta. If the curve is `straight`, two evaluations give all of it."""

    def __init__(self, shifted: Shifted, estimand: Estimand, unit: float, straight: bool) -> None:
        self._shifted, self._scale, self.unit = shifted, estimand.scale, unit
        self._sizes = list(map(estimand.unit, range(len(estimand.points))))
        self.variance, self._line = Variance(shifted.sample.design), None
        self._start, self.evaluation = shifted.at(0)
        if straight:  # so the variance is a parabola, which three points give
            slopes = shifted.at(unit)[0] - self._start
            variances = [self.variance.errors(self._start + slopes * step) ** 2 for step in (-1, 0, 1)]
            self._line = slopes.value, np.linalg.inv(np.vander([-1, 0, 1])) @ variances
        self.at = cache(self._at)

    def tipping(self, row: int, null: float, known: Sequence[float] = ()) -> tuple[float | None, list[float]]:
        """The delta nearest to 0 at which an end of the interval meets the null, and the range searched.

        The search of a side ends where the interval does, as when a ratio turns negative.
        """

        def distance(delta: float, end: str) -> float:
            found = getattr(self.at(delta)[row], end)
            return math.nan if found is None else found - null

        reach = sorted({*(step * self.unit for step in SEARCHED), *map(abs, known)} - {0})
        reached, sides = {-1: 0.0, 1: 0.0}, [-1, 1]
        for far in reach:
            sides = [side for side in sides if not math.isnan(distance(side * far, "low"))]
            roots = []
            for side, end in product(sides, ("low", "high")):
                if distance(reached[side], end) * distance(side * far, end) <= 0:
                    from scipy.optimize import brentq

                    with suppress(ValueError):  # the interval is undefined somewhere between
                        roots.append(brentq(distance, reached[side], side * far, (end,), 1e-4 * self.unit))
            reached |= {side: side * far for side in sides}
            if roots:
                return float(min(roots, key=abs)), list(reached.values())
        return None, list(reached.values())

    def _at(self, delta: float) -> list[CurvePoint]:
        if self._line is None:
            shifted = self._shifted.at(delta)[0] if delta else self._start
            estimates, errors = shifted.value, self.variance.errors(shifted)
        else:
            (slopes, parabolas), step = self._line, delta / self.unit
            estimates = self._start.value + step * slopes
            errors = np.sqrt(np.polyval(parabolas, step).clip(0))
        each = zip(estimates.tolist(), errors.tolist(), self._sizes, strict=True)
        scale, freedom = self._scale, self.variance.freedom
        return [CurvePoint(delta, *figures(value, se, scale, freedom, size)) for value, se, size in each]
