"""The default model: a generalized additive model with interactions, shrunk by marginal likelihood."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from operator import add

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.models.basis import MAX_LEVELS, Basis, Dummies, Feature, Spline, main_effects, products
from mgraph.estimate.models.breaks import acts_as_code, jump
from mgraph.estimate.models.penalty import ORDER, Penalty
from mgraph.estimate.models.scoring import (
    IDENTITY,
    Expansion,
    LinkFunction,
    descend,
    fisher_scoring,
    inverted,
    newton_step,
)

Terms = Indices | None  # None stands for the model's own
Blocks = Iterator[tuple[slice, Floats]]

# Limits on time and memory. Past the first two, a subsample chooses the terms and all the rows fit them.
CHOOSING_ROWS, CHOOSING_CELLS = 60_000, 12_000_000
BLOCK_CELLS = 2**19
MOST_PAIRS = 250
ROUNDS = 3  # of adding terms: enough for a pair, a triple on top of it, and what they then uncover

MAX_LOG_ODDS_VARIANCE = 25.0  # keeps a logit finite under separation; one sd spans risks of 0.7% to 99.3%
WIGGLY = 3.0  # a spline with more degrees of freedom than a cubic may be chasing a jump
UNUSED = 0.01  # degrees of freedom; such a term keeps 1% of its coefficient, and is dropped for speed
UNDERSMOOTHING = 30  # a spline's bias goes with its penalty, and its variance with the fourth root: 2.3 times


class GAM:
    """A `Model` on splines, dummies and their products. The weights add up to the effective sample size."""

    def __init__(
        self, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats, link: LinkFunction
    ) -> None:
        self.features, self.rows, self.link, self._weights = features, rows, link, weights
        self.coded: list[int] = []  # the features whose whole numbers also act as codes
        self.uncoded: list[int] = []  # those that should, but have too many values
        self._extras: list[tuple[int, Basis]] = []  # a further basis for some features: codes, or a jump
        mean = weights @ target / weights.sum()
        self._shift = mean if link is IDENTITY else 0.0
        self._coefficients = np.array([0 if link is IDENTITY else np.log(mean / (1 - mean))], float)
        target = target - self._shift
        width = 1 + sum(len(each.basis.variances) for each in features)
        width += min(sum(each.basis.main for each in features) ** 2 // 2, MOST_PAIRS)
        most = min(CHOOSING_ROWS, max(CHOOSING_CELLS // width, 10 * width))
        self._design: Floats | None = None
        if len(rows) > most:
            some = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
            self._choose(rows[some], target[some], weights[some])
            self._refit(target)
        else:
            self._design = self._choose(rows, target, weights)
        self.fitted = self.predict(features, rows)

    @cached_property
    def leverage(self) -> Floats | float:
        if len(self.rows) > 300 * len(self._penalty.terms):  # it would move a standard error by under 0.4%
            return 0.0
        blocks = self._blocks(self.features, self.rows)
        reach = np.concatenate([np.einsum("ij,ij->j", self._inverse @ rows, rows) for _, rows in blocks])
        return reach * self._weights * self.link.variance(self.fitted)

    def predict(self, features: Sequence[Feature], rows: Indices) -> Floats:
        return self.link.mean(self._times(self._coefficients, features, rows)) + self._shift

    def gradient(self, features: Sequence[Feature], rows: Indices, weights: Floats, means: Floats) -> Floats:
        return self._totals(weights * self.link.variance(means), features, rows)

    def response(self, gradient: Floats) -> Floats:
        return self._weights * self._times(self._inverse @ gradient, self.features, self.rows)

    def undersmoothed(self, features: Sequence[Feature], rows: Indices, slopes: Floats) -> Floats:
        """The `response`, in a wider and less shrunken model, of a sum with these slopes in the predictor.

        That model has each feature's smoothest curves, chosen or not, so it does not hinge on the choice.
        """
        terms, inverse = self._wider
        direction = inverse @ self._totals(slopes, features, rows, terms)
        return self._weights * self._times(direction, self.features, self.rows, terms)

    @cached_property
    def _wider(self) -> tuple[Indices, Floats]:
        smoothest = np.pad(np.array(self._penalty.interacting, np.intp)[:, None], [(0, 0), (0, ORDER - 1)])
        terms = np.concatenate([self._penalty.terms, smoothest])
        weights = self._weights * self.link.variance(self.fitted)
        blocks = self._blocks(self.features, self.rows, terms)
        information = sum((design * weights[part]) @ design.T for part, design in blocks)
        variances = np.r_[self._variances * UNDERSMOOTHING, np.full(len(smoothest), 1 / weights.sum())]
        return terms, inverted(information + np.diag(1 / variances))

    def _times(self, by: Floats, features: Sequence[Feature], rows: Indices, terms: Terms = None) -> Floats:
        return np.concatenate([by @ design for _, design in self._blocks(features, rows, terms)])

    def _totals(self, by: Floats, features: Sequence[Feature], rows: Indices, terms: Terms = None) -> Floats:
        return np.sum([design @ by[part] for part, design in self._blocks(features, rows, terms)], axis=0)

    def _blocks(self, features: Sequence[Feature], rows: Indices, terms: Terms = None) -> Blocks:
        """The design matrix for a run of the rows at a time, each with its place among them."""
        if terms is None and self._design is not None and features is self.features and rows is self.rows:
            yield slice(None), self._design
            return
        features = [*features, *(features[place].recoded(basis) for place, basis in self._extras)]
        size = max(BLOCK_CELLS // len(self._penalty.owners), 1024)
        for start in range(0, max(len(rows), 1), size):
            columns = main_effects(features, rows[part := slice(start, start + size)])
            yield part, products(columns, self._penalty.terms if terms is None else terms)

    def _choose(self, rows: Indices, target: Floats, weights: Floats) -> Floats:
        """Fits main effects and pairs, then adds what the residuals call for. Gives the design matrix."""
        pairs = int(np.clip(len(rows) / 8, 30, MOST_PAIRS))  # a term for 8 rows keeps the mean leverage low
        penalty = self._penalty = Penalty([each.basis for each in self.features], pairs)
        columns, spans = main_effects(self.features, rows), {}
        for round_ in range(ROUNDS + 1):
            design, dispersion = self._shrink(products(columns, penalty.terms), target, weights)
            if round_ == ROUNDS:
                break
            residuals = weights * (target - self.link.mean(self._coefficients @ design))
            breaks = list(self._breaks(rows, residuals))
            strong = self._coefficients**2 > 3**2 * dispersion * np.diag(self._inverse)  # |z| > 3
            grown = len(self.features) > 1 and penalty.screen(columns, design, residuals, strong)
            for place, basis in breaks:
                if isinstance(basis, Dummies):
                    spans[place] = slice(len(columns), len(columns) + len(basis.variances))
                penalty.add_feature(basis, place)
                columns = np.concatenate([columns, self.features[place].recoded(basis).columns(rows)])
            self._extras += breaks
            if not (grown or breaks):
                break
        used = np.bincount(penalty.terms[:, 0], self._freedom(), len(columns))
        self.coded = [place for place in self.coded if used[spans[place]].sum() > 2]  # worth a mention
        return design

    def _freedom(self) -> Floats:
        """The effective degrees of freedom of each term that is no product."""
        return (1 - np.diag(self._inverse) / self._variances) * (self._penalty.terms[:, 1] == 0)

    def _breaks(self, rows: Indices, residuals: Floats) -> Iterator[tuple[int, Basis]]:
        """The codes and jumps that the weighted residuals call for, each with its feature's position."""
        owners = np.array(self._penalty.owners)[self._penalty.terms[1:, 0]]
        wiggly = np.bincount(owners, self._freedom()[1:], len(self.features)) > WIGGLY
        for place, feature in enumerate(self.features):
            if not isinstance(feature.basis, Spline) or place in self.coded + self.uncoded:
                continue
            codes = feature.basis.codes
            if codes and acts_as_code(codes, feature.on(rows), residuals, wiggly[place]):
                (self.coded if len(codes.levels) <= MAX_LEVELS else self.uncoded).append(place)
                yield from [(place, codes)] * (place in self.coded)
            if wiggly[place] and (threshold := jump(feature, rows, residuals)):
                yield place, threshold

    def _shrink(self, design: Floats, target: Floats, weights: Floats) -> tuple[Floats, float]:
        """Alternates updates of the prior variances with scoring steps (performance iteration).

        The variances get nine updates at most: the one-step correction removes what error that leaves, to
        first order. Gives the design of the terms that are left, and the residual variance.
        """
        linear, size, squares = self.link is IDENTITY, weights.sum(), float(weights @ target**2) + 1e-300
        coefficients = np.r_[self._coefficients, np.zeros(len(design) - len(self._coefficients))]
        at, dispersion = self.link.expand(design, target, weights, coefficients), 1.0
        cap = np.inf if linear else MAX_LOG_ODDS_VARIANCE
        for turn in range(30):
            information, moments = at.information, at.score + at.information @ coefficients
            variances = self._penalty.variances(np.diag(information), cap)
            for _ in range(0 if turn > 3 else 3 if turn == 0 else 2):
                inverse = inverted(information + np.diag(1 / variances))
                solution, used = inverse @ moments, np.maximum(1 - np.diag(inverse) / variances, 0)
                if linear:
                    left = squares - solution @ moments - solution @ (solution / variances)
                    dispersion = max(left / max(size - used.sum(), 1), 1e-12 * squares / size)
                variances = self._penalty.update((solution / variances) ** 2 / dispersion, used / variances)
            if turn <= 2 and (used < UNUSED).any():
                kept = self._penalty.keep(used >= UNUSED)
                design, variances, coefficients = design[kept], variances[kept], coefficients[kept]
                information = information[np.ix_(kept, kept)]
                at = Expansion(at.loss, moments[kept] - information @ coefficients, information)
            if linear and turn < 2:
                continue
            prior, expand = np.diag(1 / variances), partial(self.link.expand, design, target, weights)
            _, step, self._inverse = start = newton_step(at, coefficients, prior)
            # A step that moves no log odds by 1 must descend, and one of 0.3 leaves an error under 0.05.
            reach = 0 if linear else np.abs(step @ design).max()
            if turn >= 2 and reach < 0.3:
                coefficients = coefficients + step
                break
            coefficients, at = descend(expand, at._replace(loss=np.inf) if reach < 1 else at, start, prior)
        self._coefficients, self._variances = coefficients, variances
        return design, dispersion

    def _refit(self, target: Floats) -> None:
        """Fits the coefficients of the chosen terms on all the rows."""

        def expand(coefficients: Floats) -> Expansion:
            total = Expansion(0.0, np.zeros(1), np.zeros(1))
            for part, design in self._blocks(self.features, self.rows):
                more = self.link.expand(design, target[part], self._weights[part], coefficients)
                total = Expansion._make(map(add, total, more))
            return total

        # One step solves least squares. A logit stops once a step moves the log odds by about 0.01.
        mean = self._weights @ target / self._weights.sum()
        tolerance = math.inf if self.link is IDENTITY else 1e-4 * self._weights.sum() * mean * (1 - mean)
        prior = np.diag(1 / self._variances)
        start, step, self._inverse = fisher_scoring(expand, self._coefficients, prior, tolerance)
        self._coefficients = start + step
