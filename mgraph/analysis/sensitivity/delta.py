"""What delta means for one query on one data set: whose gaps it shifts, how, and that in words."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import numpy as np

from mgraph.analysis.sensitivity.curve import DeltaCurve
from mgraph.errors import DataError, MGraphError, suggestion
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Contrast, Estimand
from mgraph.estimate.estimators.choice import Estimators, Samples, estimand_of, evaluate_on
from mgraph.estimate.estimators.imputation.rows import (
    DonorImputation,
    Imputation,
    LevelImputation,
    MeanImputation,
    Shift,
)
from mgraph.estimate.estimators.imputation.tilting import TiltedLaw
from mgraph.estimate.formulas import nodes_of, only_means
from mgraph.estimate.options import Options
from mgraph.model.expression import Arm
from mgraph.model.nodes import Binned, Event, Indicator, Node, Value, spell, spell_all, variable_of
from mgraph.model.spec import Spec
from mgraph.reason.diagnostics.departures import Departure, Departures, NoDelta, Overall
from mgraph.reason.explain import explain

Group = tuple[Node, Value | Arm]


def variable_named(name: str | None, spec: Spec) -> str | None:
    if name is not None and name not in spec.graph.missing:
        near = suggestion(str(name), spec.graph.missing, spell)
        raise MGraphError(f"Delta shifts missing values, and the graph has no gappy variable {name}.{near}")
    return name


def arm_of(arm: Value | None, estimand: Estimand) -> Group | None:
    """The variable and level that an arm names. A bare level is of the treatment, or of the one condition."""
    if arm is None:
        return None
    if not isinstance(arm, str | int | float):
        raise MGraphError(f'An arm is "treated", "control", a level or "Name = level", not {arm!r}.')
    query, (name, equals, value) = estimand.query, (part.strip() for part in str(arm).partition("="))
    if equals and (name := name.strip("`")) in estimand.spec.graph.measured:
        node = next((node for node in query.target.nodes if variable_of(node) == name), name)
        return node, value.strip('"')
    _, given, do = query.target
    groups = do or [node for node in given if node in dict(estimand.outcomes)] or given
    if len(groups) != 1:
        raise MGraphError(f'{query} has no single treatment, so name the arm in full, as in "Group = 1".')
    if arm in ("treated", "control"):
        named = getattr(query, str(arm), None)
        return groups[0], Arm(arm) if named is None else named
    return groups[0], arm if isinstance(arm, str) else float(arm)


class Delta:
    """Raises NoDelta, Unsupported or NoEstimateError, with the reason, if the query can have no curve."""

    def __init__(
        self,
        estimand: Estimand,
        dataset: Dataset,
        options: Options,
        recoverable: bool,
        variable: str | None,
        arm: Group | None,
        level: Value | None,
    ) -> None:
        self._estimand, self._dataset, self._options = estimand, dataset, options
        self._query, self._arm, self._level = estimand.query, arm, level

        departures = Departures(dataset.spec, self._query, recoverable, variable, dataset.has_gaps)
        node = self._node = departures.node
        name = self._name = spell(departures.name)
        if arm and variable_of(arm[0]) == departures.name:
            raise NoDelta(f"the arm of a row is unknown where {name} is missing")
        (reading,) = dataset.readings([departures.name])
        continuous = isinstance(node, str) and reading.kind == "continuous"
        if continuous and level is not None:
            raise MGraphError(f"{name} is continuous: delta shifts its mean, and takes no level.")
        averaged = estimand.outcomes == (Event(node),) and not estimand.tabulated and estimand.counts_suffice
        counted = averaged and isinstance(node, str) and len(reading.levels) > 2 and level is None
        self.tilts = not (continuous or counted)  # it shifts log odds, rather than values

        found = self._by_rows(departures, averaged) or self._overall(departures, averaged)
        if found is None:
            raise NoDelta(f"other gaps are so tied to {name} that no formula was found for it given a delta")
        plan, shift, shifted = found
        sample, held = shifted.sample, [*shift.arm, *((indicator, 0) for indicator in shift.zero)]
        if not np.isnan(sample[node][sample.where(held)]).any():
            where = f" where {sample.describe(held)}," if held else ""
            raise NoDelta(f"{name} has no gaps{where} for delta to shift")
        straight = not self.tilts and not isinstance(shifted, DonorImputation) and estimand.linear
        unit = min(1, 2 / max(shift.scores)) if self.tilts else _spread(sample, node)
        self.curve = DeltaCurve(shifted, estimand, unit, straight)

        self.warnings = self.curve.evaluation.warnings + self.curve.variance.warnings
        self.meaning, axis = self._words(plan, sample, shift)
        self.names = list(map(variable_of, sample.columns))
        assumed = explain(plan.proof).assumptions if isinstance(plan, Departure) else ()
        self.described = {
            "axis": axis,
            "variable": departures.name,
            "method": shifted.method + self.curve.evaluation.law.estimator.method,
            "assumptions": (*(f"the graph's edge {edge} is absent" for edge in plan.denied), *assumed),
        }

    def _by_rows(self, departures: Departures, averaged: bool) -> tuple[Departure, Shift, Imputation] | None:
        arm, node, dataset = self._arm and self._arm[0], self._node, self._dataset
        for sequential in (True, False):
            if (plan := departures.by_rows(arm, sequential)) is None:
                continue
            formula = explain(plan.proof).expression
            by_means = not self.tilts and averaged and only_means(formula, [node])
            if not (self.tilts or by_means) and (plan.waves or dataset.readings([departures.name])[0].levels):
                continue
            kind = LevelImputation if self.tilts else MeanImputation if by_means else DonorImputation
            indicators = map(Indicator, (departures.name, *plan.waves))
            nodes = [*self._query.target.nodes, *nodes_of(formula), *plan.given, *plan.zero, *indicators]
            sample = dataset.smallest(nodes, [node] * by_means)
            shift = self._shift(sample)._replace(given=plan.given, zero=plan.zero, waves=plan.waves)
            evaluate = partial(evaluate_on, estimand=self._estimand, formula=formula, options=self._options)
            imputation = kind(sample, shift, evaluate)
            if (sample.design.counts != 1).any() and not _needs_no_model(imputation):
                imputation = kind(dataset.sample(sample.columns), shift, evaluate)
            return plan, shift, imputation
        return None

    def _overall(self, departures: Departures, averaged: bool) -> tuple[Overall, Shift, TiltedLaw] | None:
        estimand, target, dataset = self._estimand, self._query.target, self._dataset
        suited = all(map(estimand.sample.level_count, target.of)) if self.tilts else averaged
        suited &= not self._arm or self._arm[0] in target.nodes
        if not (suited and isinstance(estimand, Contrast)):
            return None
        if (plan := departures.overall(not self.tilts)) is None:
            return None
        asked = plan.implied.problem.query
        implied, seen = explain(plan.implied).expression, explain(plan.seen).expression
        samples = Samples.read(dataset, asked, [implied, seen])
        found = Estimators(estimand_of(asked, dataset), samples, self._options).evaluate(implied)
        shift = self._shift(found.law.sample)
        return plan, shift, TiltedLaw(estimand, found, seen, shift, found.law.sample)

    def _shift(self, sample: Sample) -> Shift:
        arm = self._arm
        if arm and not sample.level_count(arm[0]):
            raise MGraphError(f"{spell(arm[0])} is continuous, so it has no arms.")
        scores = self._scores(sample) if self.tilts else ()
        return Shift(self._node, scores=scores, arm=((arm[0], sample.position(*arm)),) if arm else ())

    def _scores(self, sample: Sample) -> tuple[float, ...]:
        """How much of delta each level's log odds get. It favours the level asked for, or that of the query;
        else 1, true or yes; else each of ordered levels over the one below; else the last."""
        node, query, spec = self._node, self._query, self._dataset.spec
        levels = sample.columns[node].levels or ()
        if len(levels) < 2:
            raise NoDelta(f"{self._name} is seen at one level only, so it has no odds to shift")
        stated = dict([*self._estimand.outcomes, *query.given])
        stated |= dict.fromkeys(query.target.do, getattr(query, "treated", None))
        named, place = stated.get(node) if self._level is None else self._level, len(levels) - 1
        numeric = not any(isinstance(level, str) for level in levels)
        if named is not None:
            place = int(sample.position(node, named))
        elif len(levels) == 2:
            with suppress(DataError):
                place = int(sample.position(node, Arm.TREATED))
        elif isinstance(node, Binned) or (numeric and node not in spec.kinds and node not in spec.levels):
            return tuple(map(float, range(len(levels))))
        return tuple(float(k == place) for k in range(len(levels)))

    def _words(self, plan: Departure | Overall, sample: Sample, shift: Shift) -> tuple[str, str]:
        """A definition of delta, and a label for its axis."""
        name, arm = self._name, sample.describe(shift.arm)
        if not shift.scores:
            what, verb = f"the mean of {name}", "is"
        elif max(shift.scores) > 1:
            what, verb = f"the log odds of each level of {name} against the one below", "are"
        else:
            value = sample.value_at(shift.node, shift.scores.index(1))
            what, verb = f"the log odds of {Event(variable_of(shift.node), value)}", "are"
        alike: list[Node]
        if isinstance(plan, Departure):
            than, alike = "where it is observed", [n for n in plan.given if not isinstance(n, Indicator)]
        else:
            than, alike = "at delta = 0", [n for n in self._query.target.nodes if n != shift.node]
        words = f"Where {name} is missing, {what} {verb} higher by delta than {than}"
        words += f", in rows alike in {spell_all(alike)}." if alike else "."
        if arm:
            words += f" That holds where {arm}; elsewhere delta is 0."
        if shift.zero:
            words += f" It is stated for the rows that have {spell_all(node.of for node in shift.zero)}."
        if shift.waves:
            words += " Those who left earlier are carried to that wave as missing at random, and shifted too."
        without = plan.replaced and f" without {', '.join(map(str, plan.replaced))}"
        words += f" Delta = 0 is what the graph implies{without or ''}."
        return words, f"delta: shift in {what} where missing" + (arm and f", for {arm}")


def _needs_no_model(imputation: Imputation) -> bool:
    """Whether merged rows will do, as they do not for a model."""
    try:
        return imputation.exact and not imputation.at(0)[1].undefined
    except Unsupported:
        return False


def _spread(sample: Sample, node: Node) -> float:
    """The standard deviation of the observed values, or 1 if they are constant."""
    weights = sample.design.weights[rows := sample.where(seen=[node])]
    return float(np.sqrt(np.cov(sample.numbers(node)[rows], aweights=weights, ddof=0))) or 1.0
