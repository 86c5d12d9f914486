"""Functions of U for an outcome that is not linear in it, each as its mean under a Gaussian posterior."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.estimators.proxies.cohort import ROWS_PER_FEATURE, Cohort
from mgraph.estimate.estimators.proxies.items import NODES
from mgraph.estimate.estimators.proxies.posterior import Posterior
from mgraph.estimate.models.basis import Spline

MOST_FEATURES = 60  # a limit on time, which admits the squares and products of 10 factors
INDEX_CURVES = 5  # prior variances fall with the fourth power of the order, so later curves would not be used
# The standard deviation of the index's smoothest curve, when its slope changes by about 2 across the data.
CURVE_SIZE = 0.4


class Curve(NamedTuple):
    name: str
    features: Callable[[Floats], Floats]  # from a posterior's means, to components by features by rows
    by_group: bool = False


def candidates(cohort: Cohort, posterior: Posterior) -> list[Curve]:
    """The curves that the rows can support, first as common to the groups and then as their own."""
    if (within := posterior.within) is None:
        return []
    rank = posterior.means.shape[1]
    first, second = np.triu_indices(rank)

    def squares(means: Floats) -> Floats:
        return means[:, first] * means[:, second] + within[first, second]

    def crossed(means: Floats) -> Floats:
        return (means[:, :, None] * cohort.covariates).reshape(len(means), -1, means.shape[-1])

    spline = _index_spline(cohort, posterior, within)
    sized = [
        (Curve("squares and products of the factors", squares), len(first)),
        (Curve("a spline in the propensity index", spline), INDEX_CURVES * (cohort.arms - 1)),
        (Curve("products of factors and covariates", crossed), rank * len(cohort.covariates)),
    ]
    room = min(MOST_FEATURES, cohort.fitted.sum() / ROWS_PER_FEATURE / cohort.group_count)
    curves = [curve for curve, size in sized if 0 < size <= room]
    return curves + [curve._replace(by_group=True) for curve in curves]


def _index_spline(cohort: Cohort, posterior: Posterior, within: Floats) -> Callable[[Floats], Floats]:
    """A spline in the combination of U and the covariates that tells each arm from the others.

    Curvature in any other direction is balanced between the arms, and biases nothing.
    """
    rank, rows = posterior.means.shape[1], cohort.fitted
    predictors = np.vstack([posterior.mean, cohort.covariates])
    centered = predictors[:, rows] - predictors[:, rows].mean(1, keepdims=True)
    gram = centered @ centered.T / rows.sum() + 1e-6 * np.eye(len(centered))
    gram[:rank, :rank] += posterior.covariance[..., rows].mean(-1)
    arms = cohort.treatments[rows] == np.arange(1, cohort.arms)[:, None]
    directions = np.linalg.solve(gram, centered @ arms.T).T
    directions /= np.sqrt(((directions @ gram) * directions).sum(1, keepdims=True)) + 1e-12
    slopes, offsets = directions[:, :rank], directions[:, rank:] @ cohort.covariates
    spreads = np.sqrt(np.maximum(np.einsum("ta,abn,tb->tn", slopes, within, slopes), 0))
    splines = list(map(Spline, directions @ predictors))

    def curves(means: Floats) -> Floats:
        found = np.zeros((len(means), len(splines), INDEX_CURVES, means.shape[-1]))
        for component, arm in np.ndindex(found.shape[:2]):
            index, spline = slopes[arm] @ means[component] + offsets[arm], splines[arm]
            expected = sum(weight * spline.columns(index + node * spreads[arm]) for node, weight in NODES)
            scaled = (CURVE_SIZE * np.sqrt(spline.variances)[:, None] * expected)[1 : INDEX_CURVES + 1]
            found[component, arm, : len(scaled)] = scaled
        return found.reshape(len(means), -1, means.shape[-1])

    return curves
