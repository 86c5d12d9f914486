"""Estimates an adjustment for hidden confounders: by the default, by the paper's methods, or side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sympy import Expr

from mgraph.errors import MGraphError, NoEstimateError, suggestion
from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.estimands.base import estimand_class
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.estimators.proxies import diagnostics
from mgraph.estimate.estimators.proxies.calibrate import Calibrated, calibrate, recalibrate
from mgraph.estimate.estimators.proxies.cohort import AdjustedMeans
from mgraph.estimate.estimators.proxies.estimator import ProxyEstimator
from mgraph.estimate.estimators.proxies.measure import Measurement
from mgraph.estimate.estimators.proxies.paper import PAPER_METHODS, adjust
from mgraph.estimate.estimators.proxies.rows import Arrangement
from mgraph.estimate.estimators.summary import summarize, unanswered
from mgraph.estimate.inference.intervals import FIGURES
from mgraph.estimate.options import Options
from mgraph.model.adjustment import Adjustment
from mgraph.model.derivation import Derivation
from mgraph.model.estimate import Detail, Estimate, Row
from mgraph.model.nodes import variable_of
from mgraph.progress import progress

DEFAULT = "calibrated"
METHODS = (DEFAULT, *PAPER_METHODS)


def evaluate_with_proxies(
    adjustment: Adjustment, derivation: Derivation, dataset: Dataset, options: Options
) -> Estimate:
    """The rows are those of the first method in `options`; with several, a table sets them side by side."""
    names = _method_names(options.method)
    with progress("Inferring the confounder from its proxies"):
        methods = _Methods(adjustment, derivation.expression, dataset, options)
        if names == list(METHODS) and not methods.estimand.risks:
            names.remove("logistic")
        found = {name: methods.by(name, alone=len(names) == 1) for name in names}
    first, measurement = found[names[0]], methods.measurement
    details = [*first.details, diagnostics.families(measurement)]
    if len(names) > 1:
        table = tuple((name, *row.at.values(), *row[1:5]) for name in names for row in found[name].rows)
        header = "method", *first.index, *FIGURES
        details.insert(0, Detail("methods", "The methods side by side", header, table))
    warnings = [*first.warnings, *diagnostics.about_the_columns(measurement)]
    for name in names[1:]:
        warnings += [f"{name}: {warning}" for warning in found[name].warnings if warning not in warnings]
    if names != [DEFAULT]:
        warnings.append(
            "The paper's methods take the inferred confounder as measured. With few or weak proxies they are "
            "biased, and their intervals do not show it."
        )
    if options.learner is not None:
        warnings.append("The learner is not used: an estimate from proxies has models of its own.")
    readings = dataset.readings([*dict.fromkeys(map(variable_of, adjustment.nodes)), *measurement.names])
    first = replace(first, warnings=tuple(warnings), details=tuple(details))
    return replace(first, derivation=derivation, size=dataset.size, readings=readings)


class _Methods:
    """The methods for one query on one data set, which share its models of the proxies."""

    def __init__(self, adjustment: Adjustment, formula: Expr, dataset: Dataset, options: Options) -> None:
        self._formula, self._options, sample = formula, options, dataset.sample(adjustment.nodes)
        self.estimand = estimand_class(adjustment.query)(adjustment.query, sample, dataset.spec)
        self._rows = Arrangement(adjustment, sample)
        self._cohort = self._rows.cohort
        self.measurement = Measurement(adjustment, dataset, self._rows, options.seed)

    def by(self, name: str, alone: bool) -> Estimate:
        """A method that gives no number stops the estimate only if it is `alone`."""
        try:
            return self._calibrated() if name == DEFAULT else self._as_in_the_paper(name)
        except NoEstimateError as refusal:
            if alone:
                raise
            return unanswered(self.estimand, str(refusal))

    def _calibrated(self) -> Estimate:
        model, fits = self.measurement.choice.model, list[Calibrated]()

        def adjusted(outcome: Floats) -> AdjustedMeans:
            fits.append(calibrate(model, self._cohort, outcome, self._options.seed))
            return fits[-1].means

        found = summarize(self._evaluate(adjusted, model.rank), self._options.intervals)
        if all(row.estimate is None for row in found.rows):
            return found
        reliabilities, scores = fits[0].regression.posterior.reliabilities(self._cohort.weights)
        determination, doubts = diagnostics.determination(reliabilities, model)
        by_rank, moves = self._by_rank(found.rows, fits)
        doubts += diagnostics.about_the_rank(self.measurement) + moves
        doubts += diagnostics.curvature(fits, reliabilities)
        doubts += diagnostics.leftovers(fits[0], self.measurement, self._rows)
        details = determination, by_rank, diagnostics.balance(self._rows, fits[0].means, scores)
        return replace(found, details=found.details + details, warnings=(*found.warnings, *doubts))

    def _as_in_the_paper(self, name: str) -> Estimate:
        completion, fits = self.measurement.completion, list[AdjustedMeans]()

        def adjusted(outcome: Floats) -> AdjustedMeans:
            fits.append(adjust(name, self._cohort, outcome, completion.vectors))
            return fits[-1]

        found = summarize(self._evaluate(adjusted, completion.rank), self._options.intervals)
        balance = [diagnostics.balance(self._rows, fits[0], completion.vectors)] if found.method else []
        vectors = f", on the left singular vectors of a factorization of rank {completion.rank}"
        details = (*found.details, diagnostics.cross_validation(completion), *balance)
        return replace(found, details=details, method=found.method and found.method + vectors)

    def _evaluate(self, adjusted: Callable[[Floats], AdjustedMeans], rank: int) -> Evaluation:
        # A group needs a row for its intercept and each slope, and two more for a variance.
        estimator = ProxyEstimator(self._rows, self.estimand.outcomes[0].node, adjusted, fewest=rank + 3)
        return Evaluation(self.estimand, self._formula, estimator)

    def _by_rank(self, rows: Sequence[Row], fits: Sequence[Calibrated]) -> tuple[Detail, list[str]]:
        """The estimate with no confounder, and under the models that were next best."""

        (chosen, rivals, *_), nothing = self.measurement.choice, np.zeros((0, len(self._cohort.weights)))
        unadjusted = self._evaluate(partial(adjust, "linear", self._cohort, confounders=nothing), 0)
        table, warnings = [(0, "no confounder", unadjusted.numbers)], []
        table.append((chosen.rank, f"{chosen} (chosen)", [row.estimate for row in rows]))
        for rival in rivals:
            found = self._evaluate(partial(recalibrate, rival, fits, seed=self._options.seed), rival.rank)
            table.append((rival.rank, str(rival), found.numbers))
            if type(rival) is not type(chosen) or rival.rank > chosen.rank:
                warnings += diagnostics.moved(rows, found.numbers, chosen, rival)
        lines = tuple(
            (rank, model, *row.at.values(), value)
            for rank, model, estimates in sorted(table, key=lambda line: line[0])
            for row, value in zip(rows, estimates, strict=True)
        )
        header = "rank", "model", *self.estimand.index, "estimate"
        return Detail("ranks", "The estimate by rank", header, lines), warnings


def _method_names(method: str | Sequence[str] | None) -> list[str]:
    asked = [method] if isinstance(method, str) else list(method or [DEFAULT])
    for name in asked:
        if name not in (*METHODS, "all"):
            near = suggestion(str(name), METHODS)
            raise MGraphError(f"There is no method {name!r}, only {', '.join(METHODS)} and all.{near}")
    return list(dict.fromkeys(each for name in asked for each in (METHODS if name == "all" else [name])))
