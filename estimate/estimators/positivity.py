"""How much data each mean rests on: its effective sample size, and its largest weights."""

from __future__ import annotations

from itertools import islice

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.sample import Point, Stratum
from mgraph.estimate.errors import listed
from mgraph.estimate.estimands.base import Estimand
from mgraph.estimate.estimators.base import RecoveredLaw
from mgraph.estimate.inference.variance import effective_size
from mgraph.model.estimate import Detail

MAX_SHOWN = 50
HEADER = ("for", "rows", "effective sample size", "largest weights, over the mean")


def positivity(estimand: Estimand, law: RecoveredLaw) -> tuple[list[Detail], list[str]]:
    """The weights with which the rows' outcomes enter each mean, and a warning where few rows carry one."""
    (outcome, _), *others = estimand.outcomes
    points = [corner for point in estimand.points for corner in estimand.corners(point)]
    if others or not points:
        return [], []
    sample, design = law.sample, law.sample.design
    strata: dict[Stratum, Point] = {}
    for place in np.flatnonzero(law.means(points).defined):
        strata.setdefault(tuple(pair for pair in points[place].items() if pair[0] != outcome), points[place])
    rows, thin = [], []
    for stratum, point in islice(strata.items(), MAX_SHOWN):
        factors = law.estimator.implied_weights(law.formula, point, outcome, law.distributed)
        weights = factors * np.sign(factors @ design.weights) * design.weights
        own = sample.where(pair for pair in stratum if sample.level_count(pair[0]))
        used = own & (np.abs(factors) > 1e-12 * np.abs(factors).max())
        if not used.any() or not weights.sum() > 0:
            continue
        count, size = round(design.counts[used].sum()), effective_size(weights, factors**2 * design.squares)
        largest = _largest(weights[used] / design.counts[used], design.counts[used]) / weights.sum()
        name, shown = sample.describe(stratum), ", ".join(f"{share * count:.3g}" for share in largest)
        rows.append((name or "all", count, round(size, 1), shown))
        if size < 10 or (largest[0] > 0.05 and largest[0] * count > 10) or size < 0.05 * count:
            where = name and f"{name}: "
            thin.append(f"{where}effective sample size {size:.0f} of {count:,}, {largest[0]:.0%} on one row")
    caveat = "No weight was clipped, and the interval may be too narrow."
    warning = f"Few rows carry the estimate ({listed(thin)}). {caveat}"
    return [Detail("positivity", "Positivity", HEADER, tuple(rows))] * bool(rows), [warning] * bool(thin)


def _largest(weights: Floats, counts: Floats) -> Floats:
    """The three largest weights, where each entry stands for `counts` rows."""
    top = np.argsort(weights)[::-1][:6]
    reached = np.cumsum(counts[top])
    return weights[top][np.searchsorted(reached, np.arange(min(3, round(reached[-1]))) + 0.5)]
