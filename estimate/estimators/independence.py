"""One test of conditional independence, for any types of variable and any sampling design.

If A ⊥ B | S, then f(A) and g(B) have no covariance once each is regressed on S, for any f and g (the
generalised covariance measure). An error in one regression is harmless while the other is right. The
covariances are tested twice: over all rows, and stratum by stratum, where signs may differ.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.levels import Column
from mgraph.estimate.data.sample import Sample, SurveyDesign
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.inference.variance import Variance
from mgraph.estimate.models.conditional import ConditionalMeans, strata_of
from mgraph.model.diagnostics import Implication
from mgraph.model.nodes import spell

UNITS_PER_COVARIANCE = 4  # degrees of freedom; with fewer, the inverse of the sandwich is too noisy
FEWEST_ROWS = 30  # in a test, and in a stratum that is tested by itself
MOST_COVARIANCES = 48
MOST_MODELLED = 6  # covariances, when each function of a variable needs a model of its own
DEGREE = 3  # of the polynomials in the ranks of a continuous variable
# Rows per stratum below which a model takes over. Within small strata, weights cannot undo a selection.
FILLED, FILLED_IF_WEIGHTED = 5, 30


class TestResult(NamedTuple):
    rows: int
    p: float
    statistic: float  # ranks the tests whose p is too small to hold


def independence_test(sample: Sample, implication: Implication, most_rows: int, seed: int = 0) -> TestResult:
    """The test on the rows where the implication holds, or on a random `most_rows` of them if need be."""
    left, right, given, zero, _ = implication
    rows = np.flatnonzero(sample.where([(node, 0) for node in zero], (left, right, *given)))
    if len(rows) > most_rows and not all(map(sample.level_count, implication.nodes)):
        rows = np.sort(np.random.default_rng(seed).choice(rows, most_rows, replace=False))
    sample = sample.take(rows)
    design, size = sample.design, round(sample.design.counts.sum())
    if size < FEWEST_ROWS + 2 * len(given):
        raise Unsupported(f"only {size:,} rows have all its variables")
    for node in (left, right):
        if not np.ptp(sample[node]):
            raise Unsupported(f"{spell(node)} does not vary among the rows that have all its variables")

    strata = strata_of(sample, given)
    weighted = np.ptp(design.weights / design.counts) > 1e-9 * design.weights.max()
    fewest = FILLED_IF_WEIGHTED if weighted else FILLED
    if strata is not None and given and size < (strata.max() + 1) * fewest:
        strata = None
    columns = [sample.columns[left], sample.columns[right]]
    counts = _counts(columns, MOST_MODELLED if strata is None else MOST_COVARIANCES)
    model, every = ConditionalMeans(sample, given, strata), np.ones(len(rows), bool)
    functions = [_functions(column, design, count) for column, count in zip(columns, counts, strict=True)]
    fitted = [np.array([model.of(one, every, every) for one in side]) for side in functions]
    covariances = _Covariances(functions[0] - fitted[0], functions[1] - fitted[1], design, strata)
    parts = strata if strata is not None else (fitted[1][0] > np.median(fitted[1][0])).astype(np.intp)
    found = [test for test in (covariances.pooled(), covariances.apart(parts)) if test]
    if not found:
        if covariances.room < 1:
            raise Unsupported("there are too few clusters")
        raise Unsupported("the conditions leave one of the two no freedom")
    least = min(found)[0]  # Šidák's correction for taking the smaller of two
    return TestResult(size, least if len(found) == 1 else least * (2 - least), max(test[1] for test in found))


def _counts(columns: list[Column], most: int) -> list[int]:
    """How many functions to take of each of two columns."""
    counts = [DEGREE if column.levels is None else min(len(column.levels) - 1, most) for column in columns]
    while math.prod(counts) > most:
        counts[counts.index(max(counts))] -= 1
    return counts


def _functions(column: Column, design: SurveyDesign, count: int) -> Floats:
    """Polynomials in the ranks, which no outlier can sway, or dummies for the commonest levels."""
    distinct, places = np.unique(column.values, return_inverse=True)
    sizes = np.bincount(places, design.counts)
    count = min(count, len(distinct) - 1)
    if column.levels is None:
        ranks = (2 * np.cumsum(sizes) - sizes) / sizes.sum() - 1
        return np.polynomial.legendre.legvander(ranks, count).T[1:, places]
    return (places == np.argsort(-sizes, kind="stable")[:count, None]).astype(float)


class _Covariances:
    """Totals of products of residuals, and their Wald tests."""

    def __init__(self, left: Floats, right: Floats, design: SurveyDesign, strata: Indices | None) -> None:
        self._sides, self._design, self._strata = (left, right), design, strata
        self._products = (left[:, None] * right).reshape(-1, left.shape[1])
        self.variance = Variance(design)
        self.room = self.variance.freedom // UNITS_PER_COVARIANCE  # for so many covariances

    def pooled(self) -> tuple[float, float] | None:
        """The test over all the rows."""
        strata = np.zeros(len(self._design.weights), np.intp) if self._strata is None else self._strata
        return self._wald(self._products, np.einsum("sab,scd->acbd", *self._moments(strata)))

    def apart(self, parts: Indices) -> tuple[float, float] | None:
        """The test within each of the largest parts of the rows, if there are two or more."""
        sizes, width = np.bincount(parts, self._design.counts), len(self._products)
        largest = np.argsort(-sizes, kind="stable")[: min(MOST_COVARIANCES, self.room) // width]
        largest = largest[sizes[largest] >= FEWEST_ROWS]
        if len(largest) < 2:
            return None
        products = ((parts == largest[:, None])[:, None] * self._products).reshape(-1, len(parts))
        left, right = (moments[largest] for moments in self._moments(parts))
        return self._wald(products, np.einsum("st,sab,scd->sactbd", np.eye(len(largest)), left, right))

    def _moments(self, strata: Indices) -> tuple[Floats, Floats]:
        """Each side's covariances by stratum. Under independence, their product is its total's variance."""
        weights, counts = self._design.weights, np.bincount(strata, self._design.counts)
        shares = weights / np.maximum(np.bincount(strata, weights), 1e-300)[strata]
        left, right = (
            np.array([[np.bincount(strata, shares * a * b) for a in side] for b in side]).transpose(2, 0, 1)
            for side in self._sides
        )
        scale = np.bincount(strata, self._design.squares) * counts / np.maximum(counts - 1, 1)
        return left * scale[:, None, None], right

    def _wald(self, products: Floats, expected: Floats) -> tuple[float, float] | None:
        """The p and the statistic. In each direction the variance is the larger of two.

        The sandwich counts the design, but is too small where a rare level shows no event. The variance
        under independence is right there, but too small where a rare level shows several.
        """
        roots, vectors = np.linalg.eigh(expected.reshape(len(products), -1))
        kept = np.flatnonzero(roots > 1e-12 * self._design.squares.sum())[::-1][: self.room]
        if not len(kept):
            return None
        products = (vectors[:, kept] / np.sqrt(roots[kept])).T @ products
        ratios, directions = np.linalg.eigh(self.variance.covariance(products))
        totals = directions.T @ (products @ self._design.weights)
        statistic, size = float(totals**2 @ (1 / np.maximum(ratios, 1))), len(kept)
        if self._design.clusters is None:
            return float(chdtrc(size, statistic)), statistic
        spare = self.variance.freedom - size + 1  # Hotelling's F, as the variance rests on few clusters
        return float(fdtrc(size, spare, statistic * spare / (size * self.variance.freedom))), statistic
