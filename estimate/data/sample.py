"""Rows of data as the estimators see them: clean numbers, with NaN for a gap, and their survey design."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.levels import Column, level_index, level_numbers
from mgraph.estimate.errors import listed
from mgraph.model.expression import Arm
from mgraph.model.nodes import Event, Node, Value, spell

# Values of some nodes: a position among the levels of a categorical node, or a continuous one's own value.
Point: TypeAlias = Mapping[Node, float]
Stratum: TypeAlias = tuple[tuple[Node, float], ...]
Conditions: TypeAlias = Iterable[tuple[Node, float]]


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """How the rows were sampled. A row may stand for several alike rows of the data.

    Clusters are numbered across strata, so a number names one cluster.
    """

    weights: Floats  # the sum of the weights of the rows that each row stands for
    squares: Floats  # the sum of their squares
    counts: Floats  # how many they are
    strata: Indices | None = None
    clusters: Indices | None = None

    @classmethod
    def weighted(cls, weights: Floats) -> SurveyDesign:
        """Independent rows, each of which stands for itself."""
        return cls(weights, weights**2, np.ones(len(weights)))


@dataclass(frozen=True)
class Sample:
    """Variables, their Binned forms and their Indicators, row by row."""

    columns: Mapping[Node, Column]
    design: SurveyDesign

    def __len__(self) -> int:
        return len(self.design.weights)

    def __getitem__(self, node: Node) -> Floats:
        return self.columns[node].values

    def level_count(self, node: Node) -> int:
        """The number of the node's levels, or 0 if it is continuous."""
        return len(self.columns[node].levels or ())

    def where(self, held: Conditions = (), seen: Iterable[Node] = ()) -> Mask:
        """The rows of positive weight that meet the conditions in `held` and have no gap in `seen`."""
        rows = self.design.weights > 0
        for node, place in held:
            rows &= self[node] == place
        for node in seen:
            rows &= ~np.isnan(self[node])
        return rows

    def has_gaps(self, nodes: Iterable[Node]) -> bool:
        return bool((self.where() != self.where(seen=nodes)).any())

    def take(self, rows: Indices | Mask) -> Sample:
        """A sample of these rows. A row may be taken twice."""
        parts = {name: part[rows] for name, part in vars(self.design).items() if part is not None}
        columns = {node: replace(column, values=column.values[rows]) for node, column in self.columns.items()}
        return Sample(columns, SurveyDesign(**parts))

    def with_values(self, node: Node, values: Floats, continuous: bool = False) -> Sample:
        """The sample with other values for a node, which keeps its levels unless it is made `continuous`."""
        column = self.columns[node]
        column = Column(values, name=column.name) if continuous else replace(column, values=values)
        return replace(self, columns={**self.columns, node: column})

    def position(self, node: Node, value: Value | Arm) -> float:
        """Where a query's value stands among the node's levels; for a continuous node, the value itself."""
        if self.columns[node].levels is not None:
            return level_index(self.columns[node], value)
        if isinstance(value, Arm):
            raise DataError(
                f"{spell(node)} is continuous, so name the two values to compare, as in treated = 2, "
                "control = 1."
            )
        if isinstance(value, str):
            raise DataError(f'{spell(node)} is continuous, so it cannot be "{value}".')
        return value

    def value_at(self, node: Node, place: float) -> Value:
        """The inverse of `position`."""
        levels = self.columns[node].levels
        return place if levels is None else levels[int(place)]

    def level_numbers(self, node: Node) -> Floats:
        """The number that each level stands for in a mean: itself, or 1 for true and yes."""
        if (numbers := level_numbers(self.columns[node])) is None:
            example = Event(node, (self.columns[node].levels or ("...",))[-1])
            raise DataError(
                f"{spell(node)} has no mean, as its values are not numbers. "
                f"Name a level in the query, as in {example}."
            )
        return numbers

    def numbers(self, node: Node, places: Floats | None = None) -> Floats:
        """Each row's value of the node as a number, or else that of each of these positions."""
        places = self[node] if places is None else places
        if self.columns[node].levels is None:
            return places
        return np.r_[self.level_numbers(node), np.nan][np.fmax(places, -1).astype(np.intp)]

    def describe(self, held: Conditions) -> str:
        """The conditions as a study would write them."""
        return ", ".join(str(Event(node, self.value_at(node, place))) for node, place in held)

    def no_complete_case(self, strata: Iterable[Stratum]) -> list[str]:
        """A message that names these empty strata, if there are any."""
        names = list(dict.fromkeys(map(self.describe, strata)))
        if "" in names:
            return ["There is no complete case."]
        return [f"There is no complete case with {listed(names)}."] if names else []
