"""Imputing one variable's gaps at a delta, and estimating the query from the completed rows.

The missing values follow the law of the observed ones in like rows, shifted by delta. That law and the chance
of a gap are both estimated. The estimate is the one-step one, in which their errors enter only as products
and squares, and its influence counts the fitting of both. Within strata it is the plain plug-in.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.sample import Sample, Stratum
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.inference.linearized import Linearized, weights_of, with_influence
from mgraph.estimate.models.conditional import ConditionalMeans, strata_of
from mgraph.model.nodes import Indicator, Node, spell, variable_of

MAX_FILLED_ROWS = 20_000_000
TRACE = 1e-10  # the share of a row that is there only to have its influence read


class Shift(NamedTuple):
    """Delta is added to `node` in the rows of `arm`: to its values or, times `scores`, to its log odds.

    Rows are alike in `given`, among those where the indicators `zero` are 0. Those that dropped out at one of
    the earlier `waves` are carried forward as missing at random.
    """

    node: Node
    given: tuple[Node, ...] = ()
    zero: tuple[Indicator, ...] = ()
    waves: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()
    arm: Stratum = ()


class _Wave:
    """The rows `at_risk` of one gap, those of them that are `seen`, and means given what is known by then."""

    def __init__(self, sample: Sample, given: Sequence[Node], at_risk: Mask, indicator: Indicator) -> None:
        self.at_risk, self.seen = at_risk, at_risk & (sample[indicator] == 0)
        if not self.seen.any():
            raise Unsupported(f"{spell(indicator.of)} is never observed")
        for node in given:
            values = sample[node]
            if sample.level_count(node):
                lost = np.setdiff1d(values[at_risk], values[self.seen])
                if empty := sample.no_complete_case(((node, place),) for place in lost if place >= 0):
                    raise Unsupported(empty[0][0].lower() + empty[0][1:-1])
            if np.isnan(values[at_risk]).any():  # any value will do, as its indicator is given too
                sample = sample.with_values(node, np.fmax(values, np.fmin.reduce(values)))
        strata = strata_of(sample, given)
        filled = strata is not None and np.isin(strata[at_risk], strata[self.seen]).all()
        self.model = ConditionalMeans(sample, given, strata if filled else None)
        chance = self.model.of(self.seen.astype(float), at_risk, at_risk)
        self.inverse = np.divide(1, chance, out=np.zeros(len(chance)), where=self.seen)

    def means(self, targets: Floats) -> Floats:
        """For each target, its mean among the seen rows that are like each row at risk; 0 elsewhere."""
        return np.array([self.model.of(target, self.seen, self.at_risk) for target in targets])


class Imputation(ABC):
    """`evaluate` estimates the query from a completed sample, whose indicator marks the unfilled rows."""

    def __init__(self, sample: Sample, shift: Shift, evaluate: Callable[[Sample], Evaluation]) -> None:
        self._shift, self._evaluate = shift, evaluate
        self._filled = at_risk = sample.where((node, 0) for node in shift.zero)
        self._arm, self._waves = sample.where(shift.arm).astype(float), []
        for place, name in enumerate((*shift.waves, variable_of(shift.node))):
            known = [node for node in shift.given if node not in shift.waves[place:]]
            self._waves.append(_Wave(sample, known, at_risk, Indicator(name)))
            at_risk = self._waves[-1].seen
        self._last, self._seen = self._waves[-1], at_risk
        self.exact = all(wave.model.exact for wave in self._waves)
        how = "within strata" if self.exact else "by flexible models, with a one-step correction"
        self.method = f"gaps filled {how}; then "
        self.sample = sample.with_values(Indicator(variable_of(shift.node)), (~self._filled).astype(float))

    @abstractmethod
    def at(self, delta: float) -> tuple[Linearized, Evaluation]:
        """The estimates, with their influence by row of `sample`; and the evaluation that they came from."""

    def _carried(self, observed: Floats, shifted: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """Each row's expected value, and its pseudo-outcome, where the models' first-order errors cancel."""
        expected, ahead, robust = shifted, shifted, shifted + self._last.inverse * residuals
        for wave in reversed(self._waves[:-1]):
            ahead = wave.means(ahead)
            expected = np.where(wave.seen, expected, ahead)
            robust = ahead + wave.inverse * (robust - ahead)
        pseudo = robust + self._seen * (observed - shifted - residuals)
        return np.where(self._seen, observed, expected), pseudo

    def _split(self, rows: Indices, values: Floats, shares: Floats) -> tuple[Evaluation, Floats]:
        """The estimates from pieces of these rows, with these values of the variable and these shares of
        their weights; and the influence of each piece."""
        pieces = self.sample.take(rows).with_values(self._shift.node, values)
        squares = pieces.design.squares * shares * np.bincount(rows, shares)[rows]
        design = replace(pieces.design, weights=pieces.design.weights * shares, squares=squares)
        found = self._evaluate(replace(pieces, design=design))
        influence, defined = np.zeros((len(found.value), len(rows))), np.flatnonzero(found.value.defined)
        for places in found.value.batches(defined):
            influence[places] = found.value.influence(design, places)
        return found, influence


class MeanImputation(Imputation):
    """For a formula that needs only the variable's means: each row gets its pseudo-outcome."""

    def __init__(self, sample: Sample, shift: Shift, evaluate: Callable[[Sample], Evaluation]) -> None:
        super().__init__(sample, shift, evaluate)
        observed = np.nan_to_num(sample.numbers(shift.node))[None]
        means = self._last.means(observed)
        self._values = np.where(self._filled, self._carried(observed, means, observed - means)[1][0], np.nan)

    def at(self, delta: float) -> tuple[Linearized, Evaluation]:
        values = self._values + delta * self._arm * ~self._seen
        found = self._evaluate(self.sample.with_values(self._shift.node, values, continuous=True))
        return found.value, found


class LevelImputation(Imputation):
    """For a category: a row with a gap is shared out among the levels, by odds that delta tilts."""

    def __init__(self, sample: Sample, shift: Shift, evaluate: Callable[[Sample], Evaluation]) -> None:
        super().__init__(sample, shift, evaluate)
        self._places = np.arange(sample.level_count(shift.node))[:, None]
        if len(self._places) * len(sample) > MAX_FILLED_ROWS:
            raise Unsupported(f"its levels times the rows exceed the limit of {MAX_FILLED_ROWS:,}")
        self._observed = (sample[shift.node] == self._places).astype(float)
        law = self._last.means(self._observed[1:] if len(self._places) == 2 else self._observed)
        self._law = np.where(self._last.at_risk, np.r_[1 - law, law] if len(self._places) == 2 else law, 1)

    def at(self, delta: float) -> tuple[Linearized, Evaluation]:
        tilt = np.exp(delta * self._arm * np.array(self._shift.scores)[:, None])
        tilt /= (self._law * tilt).sum(axis=0) / self._law.sum(axis=0)
        shifted = self._law * tilt / self._law.sum(axis=0)
        residuals = (self._observed * tilt).sum(axis=0) * (self._observed - shifted)
        expected, robust = self._carried(self._observed, shifted, residuals)
        expected = expected.clip(0)
        expected /= np.maximum(expected.sum(axis=0), TRACE)
        expected, robust = (np.where(self._filled, part, self._places == 0) for part in (expected, robust))

        # No weight can be negative, so the expected shares are used, and one step leads to the robust ones.
        levels, rows = np.nonzero((expected > 0) | (np.abs(robust) > TRACE))
        shares, robust = np.where(expected > 0, expected, TRACE)[levels, rows], robust[levels, rows]
        found, by_piece = self._split(rows, np.where(self._filled[rows], levels, np.nan), shares)
        weights = weights_of(self.sample.design)
        values = found.value.value + by_piece @ (weights.value[rows] * (robust - shares))
        influence = np.array([np.bincount(rows, each * robust, len(weights)) for each in by_piece], float)
        return with_influence(values, influence, weights), found


class DonorImputation(Imputation):
    """For any other use of a quantity: copies of the seen rows, moved by delta, stand in for the others."""

    def at(self, delta: float) -> tuple[Linearized, Evaluation]:
        values, odds = self.sample[self._shift.node], np.maximum(self._last.inverse - 1, TRACE)
        kept, copied = np.flatnonzero(self._seen | ~self._filled), np.flatnonzero(self._seen)
        found, by_piece = self._split(
            np.r_[kept, copied],
            np.r_[np.where(self._seen, values, np.nan)[kept], (values + delta * self._arm)[copied]],
            np.r_[np.ones(len(kept)), odds[copied]],
        )
        own, moved = np.zeros((2, len(by_piece), len(values)))
        own[:, kept], moved[:, copied] = by_piece[:, : len(kept)], by_piece[:, len(kept) :]
        # The one-step correction for the odds: the copies' expected influence, less what their weights gave.
        balance = self._last.means(moved) * np.where(self._seen, -odds, self._filled)
        weights = weights_of(self.sample.design)
        corrected = found.value.value + balance @ weights.value
        return with_influence(corrected, own + odds * moved + balance, weights), found
