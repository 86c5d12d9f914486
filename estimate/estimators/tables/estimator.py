"""Estimates from tables, and the strata to blame where there is none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sympy import Expr

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.patterns import cell_numbers
from mgraph.estimate.data.sample import Point, Sample, Stratum, SurveyDesign
from mgraph.estimate.estimands.base import EstimatingEquation
from mgraph.estimate.estimators.base import Estimator, RecoveredLaw
from mgraph.estimate.estimators.tables import algebra
from mgraph.estimate.estimators.tables.algebra import CellTable
from mgraph.estimate.estimators.tables.counts import Counts, axis_length, two_points
from mgraph.estimate.estimators.tables.plug_in import PlugIn
from mgraph.estimate.formulas import averaged, divides
from mgraph.estimate.inference.linearized import Linearized
from mgraph.model.nodes import Node

NEGLIGIBLE = 1e-18  # far above the share given to an empty cell, and far below any real one
MAX_BLAMED = 2000  # undefined cells that are traced to their causes
MAX_NAMED = 100  # empty cells of one table that are looked into


class Tables(Estimator):
    method = "the formula on tables of weighted counts, with no model"

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        tally = cache(partial(Counts, sample))
        self._first, self._second = PlugIn(sample, tally, 1), PlugIn(sample, tally, 2)
        self._forms = cache(self._evaluate)
        self._undefined = defaultdict[Expr, dict[int, None]](dict)  # the cells asked for in vain

    def raw(self, formula: Expr, points: Sequence[Point], distributed: Sequence[Node]) -> Linearized:
        raw, rescaled = self._forms(formula, tuple(distributed))
        value = raw.take(cells := _cells(raw, points))
        self._undefined[formula] |= dict.fromkeys(cells[~value.defined].tolist())
        if rescaled is raw:
            return value
        other = rescaled.take(_cells(rescaled, points))
        return other.where(value.defined & other.defined, value)

    means = raw  # each table is rescaled as a whole

    def solve(self, law: RecoveredLaw, equation: EstimatingEquation, point: Point) -> Linearized:
        """Solves it on the cells, weighted by P(outcome | covariates) times the complete cases there."""
        sample, outcome, covariates = self.sample, equation.outcomes[0].node, equation.covariates
        complete = Counts(sample, covariates, tuple(point.items()), (outcome,)).shares
        levels, nodes = axis_length(sample, outcome), (*covariates, outcome)
        grid = np.argwhere(np.repeat(complete[..., None] > 0, levels, axis=-1))
        if not len(grid):
            law.faults += sample.no_complete_case([()])
            return Linearized([np.nan])
        strata = np.arange(len(grid)) // levels
        cells = self.raw(law.formula, [{**point, **dict(zip(nodes, cell, strict=True))} for cell in grid], ())
        weights = cells / cells.totals(strata).take(strata) * complete[complete > 0][strata]
        if not weights.defined.all():
            return Linearized([np.nan])
        places = zip(nodes, grid.T.astype(float), strict=True)
        columns = {node: replace(sample.columns[node], values=at) for node, at in places}
        rows = Sample(columns, SurveyDesign.weighted(weights.value))
        if sample.columns[outcome].levels is None:
            rows = rows.with_values(outcome, two_points(sample.columns[outcome])[grid[:, -1]])
        return equation.solve(rows, Linearized(equation.outcome_values(rows)), weights, law.faults)

    def implied_weights(
        self, formula: Expr, point: Point, outcome: Node, distributed: Sequence[Node]
    ) -> Floats:
        total, counts = np.zeros(len(self.sample)), self._first.counts
        for table, (gradient,) in self.raw(formula, [point], distributed).gradients([0], counts).items():
            if outcome in counts[table].axes:
                total += counts[table].response(gradient, outcome, int(point.get(outcome, -1)))
        return total

    def faults(self, formula: Expr) -> list[str]:
        return self.sample.no_complete_case(self.empty_strata(formula))

    @np.errstate(all="ignore")
    def empty_strata(self, formula: Expr) -> list[Stratum]:
        """The strata whose emptiness left the formula undefined: those whose tiny shares move it."""
        cells, counts = list(self._undefined[formula])[:MAX_BLAMED], self._first.counts
        undefined, found = self._first.table(formula, False).take(cells), set[Stratum]()
        for places in undefined.batches(np.arange(len(cells))):
            pulls = {
                table: np.nan_to_num(np.abs(gradient * table.value), nan=1.0) * (counts[table].shares == 0)
                for table, gradient in undefined.gradients(places, stops=counts).items()
            }
            most = np.max([pull.reshape(len(pull), -1).max(axis=1) for pull in pulls.values()], axis=0)
            for table, pull in pulls.items():
                blamed = np.argwhere((1e-9 * most < pull.T).T.any(axis=0))[:MAX_NAMED]
                found |= set(map(counts[table].emptied, blamed.tolist()))
        widest: dict[frozenset, Stratum] = {}
        for stratum in sorted(found, key=lambda stratum: (len(stratum), repr(stratum))):
            if not any(other <= frozenset(stratum) for other in widest):
                widest[frozenset(stratum)] = stratum
        return list(widest.values())

    def _evaluate(self, formula: Expr, distributed: tuple[Node, ...]) -> tuple[CellTable, CellTable]:
        """The formula's table, and the same over its mass: weights need not add up to 1 in a sample."""

        def rescaled(plug_in: PlugIn) -> CellTable:
            raw = plug_in.table(formula, False)
            mass = plug_in.table(formula, True) if averaged(formula) else algebra.contract([raw], distributed)
            return algebra.contract([raw, algebra.power(mass, -1)])

        raw = self._determined(lambda plug_in: plug_in.table(formula, False))
        has_mass = averaged(formula) or (distributed and {*distributed} <= {*raw.axes})
        return raw, self._determined(rescaled) if has_mass and divides(formula) else raw

    @np.errstate(all="ignore")
    def _determined(self, evaluate: Callable[[PlugIn], CellTable]) -> CellTable:
        """The table, with NaN where its two evaluations differ, as the data do not determine it there."""
        table = evaluate(self._first)
        again = evaluate(self._second) if self._first.draws else table
        size = np.maximum(np.abs(table.value), np.abs(again.value))
        same = np.abs(table.value - again.value) <= 1e-12 * size
        values = np.where(same, table.value, np.where(size < NEGLIGIBLE, 0.0, np.nan))
        return CellTable(table.axes, values, (table, lambda up: up))


def _cells(table: CellTable, points: Sequence[Point]) -> Indices:
    places = (np.array([point[axis] for point in points]) for axis in table.axes)
    return cell_numbers(places, table.value.shape, len(points))
