"""The values that each simulated variable takes: what the file declares, or else what its queries imply."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from mgraph.estimate.arrays import Floats
from mgraph.model.nodes import Event, Value
from mgraph.model.query import Distribution, Effect, Mean, Query, Regression
from mgraph.model.spec import Family, Spec

BINARY = (0.0, 1.0)
_PAIRS = (BINARY, ("no", "yes"), ("No", "Yes"), ("false", "true"), ("False", "True"))
_CLUSTERS = 30


@dataclass(frozen=True)
class Levels:
    """A categorical variable, held as positions in `levels`."""

    levels: tuple[Value, ...]
    ordered: bool = False


@dataclass(frozen=True)
class Numbers:
    """A continuous variable: a standard normal score, moved to `centre` and stretched by `spread`."""

    centre: float = 0.0
    spread: float = 1.0
    knots: tuple[float, ...] = ()  # if set, values lie between the ends, as often in each interval
    counts: bool = False

    def from_score(self, score: Floats) -> Floats:
        if self.counts:
            return np.floor(np.exp(1 + 0.6 * score))
        if self.knots:
            return np.interp(ndtr(score), np.linspace(0, 1, len(self.knots)), self.knots)
        return self.centre + self.spread * score

    def to_score(self, value: float) -> float:
        if self.knots:
            return float(ndtri(np.interp(value, self.knots, np.linspace(0, 1, len(self.knots)))))
        return (value - self.centre) / self.spread


Scale: TypeAlias = Levels | Numbers

PROXY_SCALES: dict[Family | None, Scale] = {
    None: Numbers(),
    "gaussian": Numbers(),
    "binary": Levels(BINARY),
    "count": Numbers(3, 2, counts=True),
    "ordinal": Levels((1.0, 2.0, 3.0, 4.0, 5.0), ordered=True),
    "categorical": Levels(("a", "b", "c")),
}


def between(low: float, high: float, cuts: Iterable[float] = ()) -> Numbers:
    knots = (low, *(cut for cut in cuts if low < cut < high), high)
    return Numbers((low + high) / 2, (high - low) / math.sqrt(12) or 1.0, knots)


def scales_of(spec: Spec, queries: Iterable[Query]) -> dict[str, Scale]:
    """A variable of which nothing is said is 0 or 1."""
    queries = tuple(queries)
    named: dict[object, list[Value]] = defaultdict(list)
    conditions = (Event(rule.condition, rule.value) for rule in spec.applies.values())
    for node, value in (*(event for query in queries for event in events_of(query)), *conditions):
        if value is not None and value not in named[node]:
            named[node].append(value)

    implied: dict[object, Scale] = {spec.design.weights: between(1, 4)}
    implied[spec.design.cluster] = Levels(tuple(map(float, range(1, _CLUSTERS + 1))))
    for query in queries:
        if isinstance(query, Regression) and query.family == "linear" and not named[query.outcome.node]:
            implied[query.outcome.node] = Numbers()
    for block in spec.proxies:
        implied[block.hidden] = Numbers()
        implied.update(dict.fromkeys(block.columns, PROXY_SCALES[block.family]))
    return {name: _scale(spec, name, named[name], implied.get(name)) for name in spec.graph.variables}


def events_of(query: Query) -> Iterator[Event]:
    yield from query.given
    if isinstance(query, Distribution):
        yield from query.of
    if isinstance(query, Distribution | Mean):
        yield from query.do
    if isinstance(query, Mean | Effect | Regression):
        yield query.outcome
    if isinstance(query, Effect):
        yield from (Event(query.treatment, query.control), Event(query.treatment, query.treated))


def _scale(spec: Spec, name: str, named: list[Value], implied: Scale | None) -> Scale:
    if name in spec.levels:
        return Levels(spec.levels[name], isinstance(implied, Levels) and implied.ordered)
    kind, cuts, ends = spec.kinds.get(name), spec.bins.get(name, ()), spec.ranges.get(name)
    if kind == "categorical" and ends and not named:
        return Levels(tuple(np.unique(np.linspace(*ends, 5).round().clip(*ends)).tolist()), ordered=True)
    if kind != "categorical":
        if ends:
            return between(*ends, cuts)
        if cuts or kind == "continuous":
            return _around(cuts or [value for value in named if not isinstance(value, str)])
    if implied and (kind is None or isinstance(implied, Levels)):
        return implied
    return Levels(_levels_holding(named))


def _around(marks: Iterable[float]) -> Numbers:
    low, high = min(marks, default=0.0), max(marks, default=0.0)
    return Numbers((low + high) / 2, (high - low) or max(1.0, abs(high) / 4))


def _levels_holding(named: list[Value]) -> tuple[Value, ...]:
    for pair in _PAIRS:
        if all(value in pair for value in named):
            return pair
    if len(named) == 1:
        named = [*named, f"not {named[0]}" if isinstance(named[0], str) else named[0] - 1]
    return tuple(sorted(named, key=lambda value: (isinstance(value, str), value)))
