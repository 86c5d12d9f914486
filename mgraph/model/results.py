"""What the stages hand to one another, and to the presenters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mgraph.model.derivation import Derivation, Verdict
from mgraph.model.diagnostics import CheckFindings, Method, SensitivityAnalysis
from mgraph.model.estimate import Estimate, Reading
from mgraph.model.nodes import Value
from mgraph.model.query import Query
from mgraph.model.spec import Design, Spec

if TYPE_CHECKING:
    import pandas as pd
    from sympy import Expr


class Decided(Protocol):
    """A query with its verdict, as the API's `Answer` gives it."""

    spec: Spec
    query: Query
    verdict: Verdict

    @property
    def derivation(self) -> Derivation | None: ...
    @property
    def complete_case(self) -> Expr | None: ...
    @property
    def assumptions(self) -> tuple[str, ...]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def methods(self) -> tuple[Method, ...]: ...
    @property
    def tried(self) -> tuple[str, ...]: ...
    @property
    def culprit(self) -> Any: ...
    @property
    def witness(self) -> Any: ...
    @property
    def remedies(self) -> tuple[Any, ...]: ...
    def derivations(self) -> Iterator[Derivation]: ...


class Stated(Protocol):
    """A study, with its class of missingness: MCAR, MAR or MNAR."""

    spec: Spec

    @property
    def mechanism(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Estimated:
    answer: Decided
    numbers: Estimate

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.numbers.warnings


class Report(NamedTuple):
    """A whole analysis. Its `design` is the study's, unless options replaced that."""

    study: Stated
    design: Design
    readings: tuple[Reading, ...]
    results: Sequence[Estimated]
    check: CheckFindings
    sensitivities: Sequence[SensitivityAnalysis]
    record: Sequence[tuple[str, str]]  # what it takes to get the same numbers again


class TrueValue(NamedTuple):
    at: Mapping[str, Value]
    value: float | None


class Truth(NamedTuple):
    query: Query
    rows: tuple[TrueValue, ...]
    exact: bool
    note: str = ""


@dataclass(frozen=True, eq=False)
class Simulated:
    data: pd.DataFrame
    truths: tuple[Truth, ...]
    inputs: tuple[str, ...] = ()  # the files that saving it must not replace
