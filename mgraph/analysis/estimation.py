"""`estimate`: hands answers to the estimators, and adds what the data say against them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from mgraph.analysis.check.independences import contradictions, tested_claims
from mgraph.errors import MGraphError, NoEstimateError, suggestion
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.estimators.evaluate import evaluate
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.options import Options
from mgraph.model.estimate import Estimate
from mgraph.model.results import Decided
from mgraph.reason.adjustment import plan_adjustment


class Estimation:
    """Tells the data set what all the answers will need, so that it reads a file once."""

    def __init__(self, dataset: Dataset, answers: Sequence[Decided], **options: Any) -> None:
        known = [field.name for field in fields(Options)]
        for name in options.keys() - known:
            raise MGraphError(f"{name} is no option of an estimate.{suggestion(name, known)}")
        self._dataset, self._options = dataset, Options(**options)
        formulas, tested = [], []
        for answer in answers:
            if answer.derivation is not None:
                formulas += [answer.derivation.expression, answer.complete_case]
                claims = tested_claims(answer.derivation, dataset) if self._options.intervals else {}
                tested += [implication.nodes for implication in claims]
        dataset.prepare(filter(None, formulas), also=tested)

    def of(self, answer: Decided) -> Estimate:
        dataset, query, derivation = self._dataset, answer.query, answer.derivation
        if derivation is None:
            why = f": {answer.culprit}" if answer.culprit else ""
            raise NoEstimateError(f"{query} gets no number, as it is {answer.verdict}{why}.")
        if dataset.spec.graph.latent.isdisjoint(nodes_of(derivation.expression)):
            numbers = evaluate(query, answer.derivations(), answer.complete_case, dataset, self._options)
        else:
            from mgraph.estimate.estimators.proxies.evaluate import evaluate_with_proxies

            plan = plan_adjustment(dataset.spec, query, derivation, dataset.has_gaps)
            numbers = evaluate_with_proxies(plan, derivation, dataset, self._options)
        warnings = numbers.warnings + dataset.warnings_about(reading.name for reading in numbers.readings)
        if self._options.intervals:
            warnings += contradictions(numbers.derivation or derivation, dataset)
        return replace(numbers, warnings=tuple(dict.fromkeys(warnings)))

    def of_or_why_not(self, answer: Decided) -> Estimate:
        """A query with no number gets no rows, and a warning."""
        try:
            return self.of(answer)
        except NoEstimateError as error:
            return Estimate((), (), size=self._dataset.size, warnings=(str(error),))
