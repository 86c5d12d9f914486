"""The whole of `sensitivity`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real
from typing import Any

from mgraph.analysis.sensitivity.bounds import bounds_of
from mgraph.analysis.sensitivity.curve import DeltaCurve
from mgraph.analysis.sensitivity.delta import Delta, arm_of, variable_named
from mgraph.errors import MGraphError, NoEstimateError
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Estimand
from mgraph.estimate.estimators.choice import estimand_of
from mgraph.estimate.options import Options
from mgraph.model.derivation import Verdict
from mgraph.model.diagnostics import SensitivityAnalysis, SensitivityRow, Tipping
from mgraph.model.nodes import Value, variable_of
from mgraph.model.results import Decided
from mgraph.progress import progress, track
from mgraph.reason.diagnostics.completion import bases
from mgraph.reason.diagnostics.departures import NoDelta

MAX_DELTAS = 1_000
MAX_LOG_ODDS = 50
MAX_TIPPED = 50  # rows; each tipping point is a search of its own
MAX_CURVES = 2_000
STEPS = 8  # of the default range, on each side of 0
BY_PROXIES = "it is recovered by way of proxies, and delta cannot be given a hidden confounder"


def sensitivities(answers: Iterable[Decided], dataset: Dataset, **options: Any) -> list[SensitivityAnalysis]:
    """A query that has no numbers gets no rows, and does not stop the others."""
    found = []
    for answer in track(answers, "Sensitivity"):
        try:
            found.append(sensitivity(answer, dataset, **options))
        except NoEstimateError as error:
            found.append(SensitivityAnalysis(answer.query, answer.verdict, (), (), str(error), delta=""))
    return found


def sensitivity(
    answer: Decided,
    dataset: Dataset,
    deltas: Iterable[float] | None = None,
    arm: Value | None = None,
    variable: str | None = None,
    level: Value | None = None,
    null: float | None = None,
    seed: int = 0,
    tipping: bool = True,
) -> SensitivityAnalysis:
    """How far the gaps could move the answer.

    Delta shifts the missing values of `variable`: the log odds of its `level`, or its mean. With `arm` it
    does so in one group only: "treated", "control", a level of the treatment, or "Name = level". The search
    for the `tipping` point is most of the work, and may be left out.
    """
    spec, query, recoverable = answer.spec, answer.query, answer.verdict is Verdict.RECOVERABLE
    asked_deltas = None if deltas is None else _numbers(deltas, "delta")
    null = None if null is None else _numbers([null], "null")[0]
    variable, options = variable_named(variable, spec), Options(seed=seed)
    formula = None if answer.derivation is None else answer.derivation.expression
    dataset.prepare(filter(None, [formula, answer.complete_case]))
    estimand = estimand_of(query, dataset)
    group, names = arm_of(arm, estimand), list(map(variable_of, query.target.nodes))

    with progress(f"Sensitivity of {query}"):
        bounds, rests_on = bounds_of(estimand, list(bases(spec, query, recoverable)), dataset, options)
        rows = [
            SensitivityRow(label, _finite(span.low), _finite(span.high), span.sharp)
            for label, span in zip(estimand.labels, bounds, strict=True)
        ]
        described, warnings = dict[str, Any](), list[str]()
        try:
            if len(rows) > MAX_CURVES:
                raise NoDelta(f"it has {len(rows):,} numbers, and the limit for curves is {MAX_CURVES:,}")
            if answer.derivation and answer.derivation.proxies:
                raise NoDelta(BY_PROXIES)
            delta = Delta(estimand, dataset, options, recoverable, variable, group, level)
            rows, warnings = _with_curves(rows, delta, estimand, asked_deltas, null, tipping)
            meaning, described = delta.meaning, delta.described
            names = list(dict.fromkeys(names + delta.names))
        except (NoDelta, Unsupported, NoEstimateError) as reason:
            meaning = f"There is no curve for {query}: {str(reason).removesuffix('.')}."

    return SensitivityAnalysis(
        query,
        answer.verdict,
        estimand.index,
        tuple(rows),
        rests_on,
        meaning,
        size=dataset.size,
        readings=dataset.readings(names),
        warnings=tuple(dict.fromkeys([*warnings, *dataset.warnings_about(names)])),
        **described,
    )


def _with_curves(
    rows: Sequence[SensitivityRow],
    delta: Delta,
    estimand: Estimand,
    deltas: Sequence[float] | None,
    null: float | None,
    tipping: bool,
) -> tuple[list[SensitivityRow], list[str]]:
    curve, warnings = delta.curve, delta.warnings
    if delta.tilts and deltas and max(map(abs, deltas)) > (most := MAX_LOG_ODDS * curve.unit):
        raise MGraphError(f"Delta is a shift of log odds here, and must lie within ±{most:g}.")
    null = _default_null(estimand) if null is None else null
    if tipping and null is None:
        warnings.append(f"{estimand.query} has no natural null, so name one to get a tipping point.")
    tips = {}
    if tipping and null is not None:
        tested = list(filter(estimand.has_null, range(len(rows))))
        warnings += [f"Only the first {MAX_TIPPED} numbers get a tipping point."] * (len(tested) > MAX_TIPPED)
        tips = {place: _tipping(curve, place, null, deltas or ()) for place in tested[:MAX_TIPPED]}
    if deltas is None:
        deltas = _default_range(curve.unit, [tip.delta for tip in tips.values() if tip and tip.delta])
    found = [
        row._replace(curve=tuple(curve.at(each)[place] for each in deltas), tipping=tips.get(place))
        for place, row in enumerate(rows)
    ]
    if not delta.tilts and any(map(_leaves_bounds, found)):
        warnings.append("Where a curve leaves the bounds, that delta would put values outside their range.")
    return found, warnings


def _tipping(curve: DeltaCurve, place: int, null: float, deltas: Sequence[float]) -> Tipping | None:
    _, _, _, low, high = curve.at(0.0)[place]
    if low is None or high is None:
        return None
    delta, (first, last) = curve.tipping(place, null, deltas)
    now, then = ("includes", "leaves it") if low <= null <= high else ("excludes", "reaches it")
    rest = f"still does from {first:.3g} to {last:.3g}" if delta is None else f"{then} at delta = {delta:.3g}"
    return Tipping(null, delta, f"The interval {now} {null:g} at delta = 0, and {rest}.")


def _default_null(estimand: Estimand) -> float | None:
    """The estimand's own; else a half for a probability, and 0 for a mean of values on both sides of it."""
    if estimand.null is not None or estimand.risks:
        return 0.5 if estimand.null is None else estimand.null
    values = estimand.sample.numbers(estimand.outcomes[0].node)
    return 0.0 if (values < 0).any() and (values > 0).any() else None


def _default_range(unit: float, tips: Sequence[float]) -> list[float]:
    """Round steps to 2 units on each side or, if no more than 8 units away, to the nearest tipping point."""
    nearest = min(map(abs, tips), default=0)
    step = max(2 * unit, 1.05 * nearest if nearest < 8 * unit else 0) / STEPS
    power = 10.0 ** math.floor(math.log10(step))
    step = next(k * power for k in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10) if k * power >= step * (1 - 1e-9))
    return [float(f"{k * step:.12g}") for k in range(-STEPS, STEPS + 1)]


def _leaves_bounds(row: SensitivityRow) -> bool:
    estimates = [point.estimate for point in row.curve if point.estimate is not None]
    below = row.lower is not None and min(estimates, default=math.inf) < row.lower - 1e-9
    return below or (row.upper is not None and max(estimates, default=-math.inf) > row.upper + 1e-9)


def _numbers(values: Any, role: str) -> list[float]:
    listed = list(islice(values, MAX_DELTAS + 1)) if isinstance(values, Iterable) else [values]
    if not listed or not all(isinstance(value, Real) and abs(float(value)) < 1e100 for value in listed):
        raise MGraphError(f"Each {role} must be a finite number, and there must be one.")
    if len(listed) > MAX_DELTAS:
        raise MGraphError(f"The limit is {MAX_DELTAS:,} values of {role}.")
    return sorted({float(value) + 0.0 for value in listed})


def _finite(bound: float) -> float | None:
    return float(bound) if math.isfinite(bound) else None
