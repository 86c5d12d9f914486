"""The answer to a query. Each part is worked out when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mgraph.model.derivation import Derivation, Verdict
from mgraph.model.nodes import Value
from mgraph.model.query import Query
from mgraph.model.spec import Spec
from mgraph.reason import Decision
from mgraph.results import Presented, Result, Sensitivity

if TYPE_CHECKING:
    from sympy import Expr

    from mgraph.model.diagnostics import Method
    from mgraph.reason.refute import Culprit
    from mgraph.reason.refute.witness import Witness
    from mgraph.reason.remedies import Remedy


class Answer(Presented):
    """A verdict with its proof. What does not belong to the verdict is None, or empty."""

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        self._refutation = decision.refutation
        self.spec: Spec = decision.problem.spec
        self.query: Query = decision.problem.query
        self.verdict: Verdict = decision.verdict

    @cached_property
    def derivation(self) -> Derivation | None:
        return self._decision.derivation()

    @property
    def expression(self) -> Expr | None:
        return None if self.derivation is None else self.derivation.expression

    @property
    def formula(self) -> str | None:
        """The expression as text, in the notation of the papers."""
        from mgraph.model.notation import text

        return None if self.expression is None else text(self.expression)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a yes needs beyond the graph."""
        return () if self.derivation is None else self.derivation.assumptions

    @property
    def notes(self) -> tuple[str, ...]:
        """Which proxies were set aside, and why."""
        return self._decision.notes

    @cached_property
    def complete_case(self) -> Expr | None:
        """The formula that a complete-case analysis computes."""
        return self._decision.complete_case()

    @property
    def tried(self) -> tuple[str, ...]:
        return self._decision.tried

    @property
    def culprit(self) -> Culprit | None:
        return self._refutation.culprit if self._refutation else None

    @property
    def witness(self) -> Witness | None:
        return self._refutation.witness if self._refutation else None

    @cached_property
    def remedies(self) -> tuple[Remedy, ...]:
        """Proved ways out of a no."""
        if self.verdict is not Verdict.NOT_RECOVERABLE:
            return ()
        from mgraph.reason.remedies import remedies

        return remedies(self.spec, self.query, self._decision.effort)

    @cached_property
    def methods(self) -> tuple[Method, ...]:
        """Whether the graph justifies complete cases, multiple imputation and weighting, and why."""
        from mgraph.reason.diagnostics.methods import valid_methods

        return valid_methods(self.spec, self.query)

    def derivations(self) -> Iterator[Derivation]:
        """The best derivation, then others with other formulas."""
        if self.derivation is not None:
            yield self.derivation
            seen = {self.derivation.expression}
            for other in self._decision.other_derivations():
                if other.expression not in seen:
                    seen.add(other.expression)
                    yield other

    def estimate(
        self,
        data: Any,
        weights: str | None = None,
        cluster: str | None = None,
        intervals: bool = True,
        seed: int = 0,
        **options: Any,
    ) -> Result:
        """Estimate the query from a data frame or a file, or raise NoEstimateError."""
        from mgraph.analysis.estimation import Estimation
        from mgraph.estimate.data.dataset import open_dataset

        dataset = open_dataset(data, self.spec, weights, cluster)
        return Result(self, Estimation(dataset, [self], intervals=intervals, seed=seed, **options).of(self))

    def sensitivity(
        self,
        data: Any,
        deltas: Iterable[float] | None = None,
        arm: Value | None = None,
        weights: str | None = None,
        cluster: str | None = None,
        **options: Any,
    ) -> Sensitivity:
        """Bounds, and the estimate as the missing values depart from what the graph implies."""
        from mgraph.analysis.sensitivity.run import sensitivity
        from mgraph.estimate.data.dataset import open_dataset

        dataset = open_dataset(data, self.spec, weights, cluster)
        return Sensitivity(**vars(sensitivity(self, dataset, deltas, arm, **options)))
