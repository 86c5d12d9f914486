"""From an estimand's numbers to a result: intervals, further tables, and what the reader must be told."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from mgraph.estimate.arrays import Mask
from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.errors import listed
from mgraph.estimate.estimands.base import Estimand
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.estimators.positivity import positivity
from mgraph.estimate.inference.intervals import FIGURES, Figures, Scale, figures
from mgraph.estimate.inference.linearized import Linearized
from mgraph.estimate.inference.variance import Variance, effective_size
from mgraph.model.estimate import Detail, Estimate, Row
from mgraph.model.nodes import Indicator


def summarize(evaluation: Evaluation, intervals: bool) -> Estimate:
    estimand, law, value, formula = evaluation.estimand, evaluation.law, evaluation.value, evaluation.formula
    summary, details = _Summary(estimand, law.sample, intervals), []
    for key, title, labels, more, scale, points, fixed in estimand.supplements(law, value, formula):
        found = summary.figures(more, scale, points, fixed)
        if any(estimate is not None for estimate, *_ in found):
            rows = tuple((*names, *each) for *names, each in zip(*labels.values(), found, strict=True))
            details.append(Detail(key, title, (*labels, *FIGURES), rows))
    if not formula.is_Number:
        weights, doubts = positivity(estimand, law)
        details, summary.warnings = details + weights, summary.warnings + doubts
    found = summary.figures(value, estimand.scale, estimand.points, formula.is_Number, estimand.unit)
    return Estimate(
        estimand.index,
        tuple(Row(label, *each) for label, each in zip(estimand.labels, found, strict=True)),
        method=law.estimator.method if value.defined.any() else "",
        warnings=tuple(dict.fromkeys(evaluation.warnings + summary.warnings)),
        details=tuple(details),
        null=estimand.null,
    )


def unanswered(estimand: Estimand, why: str) -> Estimate:
    return Estimate(estimand.index, tuple(map(Row, estimand.labels)), warnings=(why,))


class _Summary:
    def __init__(self, estimand: Estimand, sample: Sample, intervals: bool) -> None:
        self._estimand, self._sample = estimand, sample
        self._variance = Variance(sample.design) if intervals else None
        self.warnings = self._variance.warnings if self._variance else []

    def figures(
        self,
        value: Linearized,
        scale: Scale,
        points: Sequence[Point],
        known: Mask | bool,
        unit: Callable[[int], float] = lambda _: 0,
    ) -> list[Figures]:
        """Each number with its standard error and interval. Those that are `known` have no sampling error."""
        variance = self._variance
        errors = variance.errors(value) if variance else np.full(len(value), np.nan)
        exact, freedom = known & np.isfinite(errors), variance.freedom if variance else 0
        found: list[Figures] = []
        for place, (estimate, se) in enumerate(zip(value.value.tolist(), errors.tolist(), strict=True)):
            sampled = figures(estimate, se, scale, freedom, unit(place), partial(self._cases, points[place]))
            found.append((estimate, 0.0, estimate, estimate) if exact[place] else sampled)
        if scale.link == "logit" and (outside := np.abs(value.value - 0.5) > 0.5 + 1e-9).any():
            self.warnings.append(
                f"The formula gives a probability outside 0 to 1{self._where(points, outside)}, shown at the "
                "nearer end. The data are thin there, or the graph does not fit them."
            )
        if (flat := np.isfinite(errors) & [se is None for _, se, *_ in found]).any():
            self.warnings.append(
                f"There is no interval{self._where(points, flat)}: the outcome does not vary among the "
                "complete cases that the estimate rests on, the graph fixes the number, or a ratio is not "
                "positive."
            )
        return found

    def _cases(self, point: Point) -> float:
        """The effective number of complete cases in the point's stratum."""
        sample, outcomes = self._sample, self._estimand.query.target.of
        held = [pair for pair in point.items() if pair[0] not in outcomes and sample.level_count(pair[0])]
        rows = sample.where(held + [(node, 0) for node in sample.columns if isinstance(node, Indicator)])
        return effective_size(sample.design.weights[rows], sample.design.squares[rows])

    def _where(self, points: Sequence[Point], chosen: Mask) -> str:
        names = list(dict.fromkeys(map(self._estimand.describe, compress(points, chosen))))
        return f" for {listed(names)}" if any(names) else ""
