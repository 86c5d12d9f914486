"""What `check` and `sensitivity` find, and which usual methods a graph justifies, as plain values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mgraph.model.derivation import Independence, Verdict
from mgraph.model.estimate import Detail, Reading
from mgraph.model.graph import Edge
from mgraph.model.nodes import Event, Indicator, Node, Value, spell, spell_all
from mgraph.model.query import Query

MOST_NAMED = 12  # in one sentence


def some_of(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return spell_all(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


class Method(NamedTuple):
    """Whether the graph justifies one of the usual analyses of a query."""

    name: str  # "complete cases", "multiple imputation" or "weighting"
    valid: bool
    reason: str
    include: tuple[str, ...] = ()  # auxiliary variables that its model must hold
    leave_out: tuple[str, ...] = ()  # variables whose addition would undo the justification

    @property
    def status(self) -> str:
        return "valid" if self.valid else "not shown valid"

    def __str__(self) -> str:
        lists = (("Include", self.include), ("Leave out", self.leave_out))
        advice = "".join(f" {verb} {some_of(names)}." for verb, names in lists if names)
        return f"{self.name.capitalize()}: {self.status}. {self.reason}{advice}"


class Implication(NamedTuple):
    """Two nodes that are independent given others, among the rows where the indicators `zero` are 0."""

    left: Node
    right: Node
    given: tuple[Node, ...]
    zero: tuple[Indicator, ...]
    edge: Edge  # the edge between the two that would allow a dependence

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.left, self.right, *self.given, *self.zero

    def __str__(self) -> str:
        conditions = ", ".join([*map(spell, self.given), *(str(Event(node, 0)) for node in self.zero)])
        return f"{spell(self.left)} ⊥ {spell(self.right)}" + (conditions and f" | {conditions}")


class Tested(NamedTuple):
    implication: Implication
    rows: int
    p: float
    adjusted: float  # by Holm's method, over all the tests made
    rejected: bool


class Untested(NamedTuple):
    claim: Independence | Implication
    reason: str


class Gaps(NamedTuple):
    """The rows in which exactly these variables are missing."""

    missing: tuple[str, ...]
    rows: int


class ThinStratum(NamedTuple):
    name: str
    rows: int
    complete: int


class Positivity(NamedTuple):
    """Whether the data hold the cases that a query needs."""

    query: Query
    summary: str
    thin: tuple[ThinStratum, ...] = ()  # the thinnest first
    details: tuple[Detail, ...] = ()  # effective sample sizes and the largest weights
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckFindings:
    """A graph against data. The word "contradict" is in `findings` if a test rejects, and nowhere else."""

    size: int
    variables: tuple[str, ...]  # those that the patterns speak of
    patterns: tuple[Gaps, ...]  # the commonest first
    positivity: tuple[Positivity, ...]
    tests: tuple[Tested, ...]  # the smallest p first
    untested: tuple[Untested, ...]
    findings: tuple[str, ...]  # what the tests show, in sentences
    edges: tuple[Edge, ...]  # few edges that would account for every rejection
    level: float  # a test rejects if its adjusted p is below this
    readings: tuple[Reading, ...] = ()
    warnings: tuple[str, ...] = ()


class CurvePoint(NamedTuple):
    """The estimate and its 95% interval at one delta. What the data cannot support is None."""

    delta: float
    estimate: float | None = None
    se: float | None = None
    low: float | None = None
    high: float | None = None


class Tipping(NamedTuple):
    """The delta nearest to 0 at which an end of the interval meets `null`; None if none was found."""

    null: float
    delta: float | None
    sentence: str


class SensitivityRow(NamedTuple):
    """One number of a query. A bound is None if it is infinite or unknown."""

    at: Mapping[str, Value]
    lower: float | None = None
    upper: float | None = None
    sharp: bool = False  # some filling of the gaps attains each bound
    curve: tuple[CurvePoint, ...] = ()
    tipping: Tipping | None = None


@dataclass(frozen=True)
class SensitivityAnalysis:
    query: Query
    verdict: Verdict
    index: tuple[str, ...]  # the keys of each row's `at`
    rows: tuple[SensitivityRow, ...]
    bounds: str  # what the bounds assume and whether they are sharp, or why there are none
    delta: str  # what delta means, or why there is no curve
    axis: str = ""  # a short label for delta
    variable: str | None = None  # whose missing values delta shifts
    method: str = ""
    size: int = 0
    readings: tuple[Reading, ...] = ()
    assumptions: tuple[str, ...] = ()  # what the curve needs besides delta
    warnings: tuple[str, ...] = ()
