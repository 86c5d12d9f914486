"""The true answers to queries, in the rows that an estimate would have."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from mgraph.errors import MGraphError
from mgraph.estimate.arrays import Floats
from mgraph.model.estimate import INTERCEPT, QUANTILES
from mgraph.model.expression import Arm
from mgraph.model.nodes import Binned, Event, Node, Value, spell, variable_of
from mgraph.model.query import Distribution, Effect, Mean, OddsRatio, Query, Regression
from mgraph.model.results import TrueValue, Truth
from mgraph.simulate.model import CausalModel
from mgraph.simulate.population import Population, is_continuous, levels_of, position

_MAX_CELLS = 4096

Cells: TypeAlias = Iterator[tuple[dict[str, Value], float]]


def true_answer(model: CausalModel, query: Query, data: pd.DataFrame) -> Truth:
    """The `data` only choose the points of a curve over a continuous variable."""
    solver = _Solver(model, query, data)
    try:
        rows = [TrueValue(at, value if math.isfinite(value) else None) for at, value in solver.rows()]
    except MGraphError as error:
        return Truth(query, (), False, f"No true value is given: {str(error).rstrip('.')}.")
    note = "These are the coefficients that fit the whole population best." * isinstance(query, Regression)
    return Truth(query, tuple(rows), solver.exact, note)


class _Solver:
    def __init__(self, model: CausalModel, query: Query, data: pd.DataFrame) -> None:
        self.model, self.query, self.data, self.exact = model, query, data, True
        self.population = lru_cache(16)(lambda do, seen: Population(model, chain(*query.target), do, seen))

    def people(self, given: Sequence[Event], do: Sequence[Event] = ()) -> Population:
        people = self.population(
            tuple(do), tuple(one for one in given if is_continuous(self.model, one.node))
        )
        self.exact &= people.exact
        return people

    def mean(self, outcome: Event, given: Sequence[Event], do: Sequence[Event]) -> float:
        people = self.people(given, do)
        return people.mean(people.numbers(outcome), given)

    def probability(self, of: Sequence[Event], given: Sequence[Event], do: Sequence[Event] = ()) -> float:
        people = self.people(given, do)
        return people.mean(people.holds(of), given)

    def rows(self) -> Cells:
        match query := self.query:
            case Distribution():
                return (
                    (at, self.probability(*parts))
                    for at, parts in self.cells(query.of, query.given, query.do)
                )
            case Mean():
                return (
                    (at, self.mean(query.outcome, *parts)) for at, parts in self.cells(query.given, query.do)
                )
            case Effect():
                return self.effects(query)
            case OddsRatio():
                return self.odds_ratios(query)
            case Regression():
                return self.coefficients(query)

    def cells(self, *groups: Sequence[Event]) -> Iterator[tuple[dict[str, Value], list[list[Event]]]]:
        """Each way to set the events that are free."""
        free = [node for group in groups for node, value in group if value is None]
        choices = list(map(self.places, free))
        if math.prod(map(len, choices)) > _MAX_CELLS:
            raise MGraphError(f"the answer has more than {_MAX_CELLS:,} cells")
        for levels in product(*choices):
            chosen = dict(zip(free, levels, strict=True))
            filled = [[Event(node, chosen.get(node, value)) for node, value in group] for group in groups]
            yield {_label(node): level for node, level in chosen.items()}, filled

    def places(self, node: Node) -> Sequence[Value]:
        if not (is_continuous(self.model, node) and node in self.data and self.data[node].notna().any()):
            return levels_of(self.model, node)
        seen, weights = self.data[self.data[node].notna()], self.model.spec.design.weights
        by = seen[weights].to_numpy(float) if weights else None
        found = np.quantile(seen[node].to_numpy(float), QUANTILES, weights=by, method="inverted_cdf")
        return np.unique(found).tolist()

    def effects(self, query: Effect) -> Cells:
        node = query.treatment
        arms = [
            Event(
                node, levels_of(self.model, node)[position(self.model, node, arm)] if named is None else named
            )
            for named, arm in ((query.treated, Arm.TREATED), (query.control, Arm.CONTROL))
        ]
        for at, (given,) in self.cells(query.given):
            treated, control = (self.mean(query.outcome, given, [arm]) for arm in arms)
            yield at, treated - control if query.scale == "ATE" else _ratio(treated, control)

    def odds_ratios(self, query: OddsRatio) -> Cells:
        pair = (query.first, query.second)
        x0, y0 = (Event(node, levels_of(self.model, node)[0]) for node in pair)
        for at, ((x, y), given) in self.cells([Event(node) for node in pair], query.given):
            if x != x0 and y != y0:
                a, b, c, d = (self.probability(cell, given) for cell in product((x, x0), (y, y0)))
                yield at, _ratio(a * d, b * c)

    def coefficients(self, query: Regression) -> Cells:
        terms = [event for node in query.terms for event in self.terms(node)]
        names = [
            _label(node) if level is None else str(Event(variable_of(node), level)) for node, level in terms
        ]
        for at, (given,) in self.cells(query.given):
            people = self.people(given)
            weights = people.weights * people.holds(people.categorical(given))
            inside = weights > 0
            design = np.column_stack([np.ones(len(weights)), *map(people.numbers, terms)])[inside]
            outcome = people.numbers(query.outcome)[inside]
            if query.family == "logit" and not np.isin(outcome, (0, 1)).all():
                raise MGraphError(f"{spell(query.outcome.node)} is not 0 or 1")
            fitted = _best_fit(design, outcome, weights[inside], query.family == "logit")
            for name, value in zip([INTERCEPT, *names], fitted.tolist(), strict=True):
                yield {**at, "term": name}, value

    def terms(self, node: Node) -> list[Event]:
        """A number is one term; a category has one for each level but its first."""
        levels = () if is_continuous(self.model, node) else levels_of(self.model, node)
        coded = self.model.spec.kinds.get(variable_of(node)) == "categorical"
        if coded or any(isinstance(level, str) for level in levels):
            return [Event(node, level) for level in levels[1:]]
        return [Event(node)]


def _best_fit(design: Floats, outcome: Floats, weights: Floats, logit: bool) -> Floats:
    """Newton's method, written apart from the estimators' so as to check them. One step solves a line."""
    fitted = np.zeros(design.shape[1])
    if not (len(design) and np.isfinite(design).all()) or np.linalg.matrix_rank(design) < len(fitted):
        return fitted + np.nan
    for _ in range(12 if logit else 1):
        mean = expit(design @ fitted) if logit else design @ fitted
        curvature = weights * mean * (1 - mean) if logit else weights
        fitted += np.linalg.lstsq(design.T * curvature @ design, design.T @ (weights * (outcome - mean)))[0]
    return fitted


def _label(node: Node) -> str:
    return node if isinstance(node, str) else node.of if isinstance(node, Binned) else spell(node)


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
