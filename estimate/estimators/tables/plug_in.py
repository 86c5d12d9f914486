"""A formula with each term replaced by its table.

An empty cell is given a random, vanishingly small share. Evaluated twice, with different draws, a value
that the data determine comes out the same, and any other does not: 0/0 counts exactly where it carries
weight, in whatever way the formula is nested.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from sympy import Add, Basic, Mul, Pow

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.sample import Sample, Stratum
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.tables import algebra
from mgraph.estimate.estimators.tables.algebra import Axes, CellTable
from mgraph.estimate.estimators.tables.counts import Counts, axis_length, two_points
from mgraph.estimate.inference.linearized import Linearized
from mgraph.model.expression import Arm, At, Expectation, Named, SumOver, Term, ValueOf
from mgraph.model.nodes import Event, Node, Value

TINY = 1e-30  # the share of an empty cell


class PlugIn:
    """One evaluation. With `unit`, each mean is of the constant 1, which gives the formula's mass."""

    def __init__(self, sample: Sample, tally: Callable[[Axes, Stratum], Counts], seed: int) -> None:
        self.sample = sample
        self.counts: dict[Linearized, Counts] = {}  # what lies behind each table of shares
        self.draws, self._seed, self._tally = 0, seed, tally
        self.table, self._shares = cache(self._evaluate), cache(self._perturbed)

    def _evaluate(self, formula: Basic, unit: bool) -> CellTable:
        if isinstance(formula, Expectation):
            outcome = formula.of[0].node
            return algebra.contract([self._term(formula), self._values(outcome, unit)], [outcome])
        if isinstance(formula, Term):
            return self._term(formula)
        if isinstance(formula, ValueOf):
            return self._values(formula.node, unit)
        if isinstance(formula, Named):
            return self.table(formula.body, unit)
        if isinstance(formula, SumOver):
            factors = [self.table(factor, unit) for factor in Mul.make_args(formula.body)]
            absent = [node for node in formula.nodes if all(node not in factor.axes for factor in factors)]
            return algebra.contract(factors + [self._values(node, True) for node in absent], formula.nodes)
        if isinstance(formula, At):
            body = self.table(formula.body, unit)
            picks = [self._pick(node, level) for node, level in formula.levels.items() if node in body.axes]
            return algebra.contract([body, *picks], list(formula.levels))
        if isinstance(formula, Mul):
            return algebra.contract([self.table(factor, unit) for factor in formula.args])
        if isinstance(formula, Add):
            return self._add([self.table(part, unit) for part in formula.args])
        if isinstance(formula, Pow) and formula.exp.is_Integer:
            return algebra.power(self.table(formula.base, unit), int(formula.exp))
        if formula.is_Number:
            return CellTable((), float(formula))
        raise Unsupported(f"it holds {type(formula).__name__} inside a distribution")

    def _term(self, term: Term) -> CellTable:
        """The share of the cell over the share of its stratum."""
        if term.do:
            raise Unsupported("it holds a term that is not observable")
        joint = self._leaf(term.of, term.given)
        if not term.given:
            return joint
        return algebra.contract([joint, algebra.power(self._leaf((), term.given), -1)])

    def _leaf(self, of: tuple[Event, ...], given: tuple[Event, ...]) -> CellTable:
        events = dict(of + given)
        axes = tuple(node for node, value in events.items() if value is None)
        held = tuple((node, self.sample.position(node, v)) for node, v in events.items() if v is not None)
        counts = self._tally(axes, held)
        return self._shares(counts, () if counts.shares.all() else tuple(counts.lost_levels(dict(of))))

    def _perturbed(self, counts: Counts, lost: tuple[tuple[int, int], ...]) -> CellTable:
        shares = counts.shares
        if not shares.all():
            unknown = np.full(shares.shape, TINY)
            for axis, level in lost:  # it has a real share, which the complete cases cannot tell
                unknown[(slice(None),) * axis + (level,)] = 1e-3 / shares.size
            shares = np.where(shares > 0, shares, unknown * self._noise(shares.shape))
        self.counts[table := counts.table(shares)] = counts
        return table

    def _add(self, parts: list[CellTable]) -> CellTable:
        """The sum, in which terms that cancel leave an empty cell rather than their rounding error."""
        total = algebra.add(parts)
        scale = sum(np.abs(part.aligned(total.axes)) for part in parts)
        cancelled = np.abs(total.value) <= 1e-13 * scale
        if cancelled.any():
            total.value = np.where(cancelled, TINY * scale * self._noise(cancelled.shape), total.value)
        return total

    def _noise(self, shape: tuple[int, ...]) -> Floats:
        self.draws += 1
        return np.random.default_rng([self._seed, self.draws]).uniform(1, 2, shape)

    def _values(self, node: Node, unit: bool) -> CellTable:
        column = self.sample.columns[node]
        if unit or column.levels == ():
            return CellTable((node,), np.ones(axis_length(self.sample, node)))
        values = two_points(column) if column.levels is None else self.sample.level_numbers(node)
        return CellTable((node,), values)

    def _pick(self, node: Node, level: Value | Arm) -> CellTable:
        places = np.arange(axis_length(self.sample, node))
        return CellTable((node,), (places == self.sample.position(node, level)).astype(float))
