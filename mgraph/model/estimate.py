"""The numbers that answer a query, as plain values that any presenter can show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mgraph.model.derivation import Derivation
from mgraph.model.nodes import Value
from mgraph.model.spec import Kind

INTERCEPT = "Intercept"  # the first term of a regression
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)  # where a curve over a continuous variable is reported


class Row(NamedTuple):
    """One number of a result, with its 95% interval. What the data cannot support is None."""

    at: Mapping[str, Value]
    estimate: float | None = None
    se: float | None = None
    low: float | None = None
    high: float | None = None
    complete_case: float | None = None


class Detail(NamedTuple):
    """A small table beside a result: the risk in each arm, the largest weights, the balance."""

    key: str  # its name in JSON
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[Value | None, ...], ...]


class Reading(NamedTuple):
    """How a column was understood."""

    name: str
    kind: Kind
    levels: tuple[Value, ...]  # the reference first; empty if continuous
    gaps: Mapping[str, int]  # the tokens read as gaps, with their counts


@dataclass(frozen=True)
class Estimate:
    index: tuple[str, ...]  # the keys of each row's `at`: the query's free variables, or "term"
    rows: tuple[Row, ...]
    derivation: Derivation | None = None  # the one that the numbers come from
    method: str = ""  # the estimator and its models, in a line
    size: int = 0  # rows of data
    readings: tuple[Reading, ...] = ()
    assumptions: tuple[str, ...] = ()  # beyond the derivation's own
    warnings: tuple[str, ...] = ()
    details: tuple[Detail, ...] = ()
    null: float | None = None  # the value that means no effect or no association, if there is one
