"""Means and estimating equations by regressions and weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
from sympy import Expr

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.sample import Conditions, Point, Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import EstimatingEquation
from mgraph.estimate.estimators.base import Estimator, RecoveredLaw
from mgraph.estimate.estimators.one_step.compiler import Compiler
from mgraph.estimate.estimators.one_step.fits import Corrected, Fits, on_rows
from mgraph.estimate.estimators.one_step.functions import ONE, Argument, Level, Nuisance, Own
from mgraph.estimate.estimators.one_step.representer import representer
from mgraph.estimate.formulas import averaged, divides
from mgraph.estimate.inference.linearized import Linearized, weights_of
from mgraph.estimate.models.base import is_binary
from mgraph.estimate.models.basis import MAX_LEVELS
from mgraph.estimate.models.gam import GAM
from mgraph.estimate.models.learner import FOLDS
from mgraph.estimate.options import Options
from mgraph.model.expression import at, sum_over, value_of
from mgraph.model.nodes import Indicator, Node, spell, spell_all
from mgraph.model.query import Target


class OneStep(Estimator):
    """No model pools across the levels of the nodes `apart`. On `merged` rows it takes only cell means."""

    def __init__(
        self,
        sample: Sample,
        target: Target,
        options: Options,
        apart: Collection[Node] = (),
        merged: bool = False,
    ) -> None:
        self.sample, self._apart, self._equation = sample, apart, ""
        self.fits = fits = Fits(sample, target.of[0], representer, GAM, options, target.given, merged)
        self._corrected = cache(lambda function: fits.corrected(fits.value(function)))
        self._at, self._center = cache(self._estimate), cache(self._typical)

    @property
    def method(self) -> str:
        fits = [fit for fit in self.fits.made.values() if fit]
        learners = dict.fromkeys(fit.learned.name for fit in fits if fit.learned)
        models = [f"{name}, cross-fitted in {FOLDS} folds" for name in learners]
        if links := {fit.model.link.name for fit in fits if isinstance(fit.model, GAM) and not fit.learned}:
            kinds = " and ".join(sorted(links))
            models.append(f"{kinds} regressions with splines, interactions and shrinkage")
        if coded := self._features(lambda model: model.coded):
            models.append(f"each value of {spell_all(coded)} also has an effect of its own")
        if not models:
            return self._equation or "the formula as a weighted average of the rows, with no model"
        return f"{self._equation and self._equation + ', '}doubly robust; models: {'; '.join(models)}"

    @property
    def warnings(self) -> list[str]:
        return self.fits.warnings + [
            f"{spell(node)} acts like a code, but has over {MAX_LEVELS:,} values, so it is adjusted for only "
            "as a quantity. Group its values."
            for node in self._features(lambda model: model.uncoded)
        ]

    def faults(self, formula: Expr) -> list[str]:
        strata = (
            tuple(p for p in each if p[1] or not isinstance(p[0], Indicator))
            for each in self.fits.support.empty
        )
        return self.sample.no_complete_case(strata) + self.fits.faults

    def raw(self, formula: Expr, points: Sequence[Point], distributed: Sequence[Node]) -> Linearized:
        return self.fits.linearized([self._at(formula, frozenset(point.items())) for point in points])

    def implied_weights(
        self, formula: Expr, point: Point, outcome: Node, distributed: Sequence[Node]
    ) -> Floats:
        (rarer,) = self.at_rarer_level([point], distributed)
        return self._at(formula, frozenset(rarer.items())).response

    @np.errstate(all="ignore")
    def solve(self, law: RecoveredLaw, equation: EstimatingEquation, point: Point) -> Linearized:
        """Solves it on weighted complete cases or, failing that, for the outcome's recovered mean."""
        ((node, level),), covariates = equation.outcomes, equation.covariates
        outcome, scope = Linearized(equation.outcome_values(self.sample)), _scope(point.items())
        try:
            plan = Compiler(self.sample, apart=self._apart).weighting(law.formula, scope, node, covariates)
            how = "on the complete cases" + ", weighted by their inverse propensities" * (plan.weight != ONE)
        except Unsupported:
            if not equation.counts_suffice:  # it is not linear in the outcome, so a mean cannot stand in
                raise
            joint, total = law.formula, sum_over(law.formula, [node])
            part = sum_over(value_of(node) * joint, [node]) if level is None else at(joint, [(node, level)])
            mean = Compiler(self.sample, apart=self._apart).curve(part / total, scope, covariates)
            plan = Nuisance(mean, tuple(map(Own, covariates)), tuple(point.items()))
            outcome, how = self.fits.value(mean), "of the recovered mean"
        self._equation = self._equation or f"{equation.name} {how}"
        found = self.fits.rows(plan)
        if found is None or not (outcome := on_rows(outcome, found[0])).defined.all():
            return Linearized([np.nan])
        rows, factors = found
        weights = on_rows(weights_of(self.sample.design), rows) * factors
        plug_in = equation.solve(self.sample.take(rows), outcome, weights, law.faults)
        return self.fits.linearized([self.fits.corrected(plug_in, place) for place in range(len(plug_in))])

    @np.errstate(all="ignore")
    def _estimate(self, formula: Expr, point: frozenset[tuple[Node, float]]) -> Corrected:
        center = self._center(formula)
        found = self._corrected(Compiler(self.sample, center, self._apart).scalar(formula, _scope(point)))
        value = found.value + center
        return found._replace(value=0.0 if abs(value) < 1e-12 * abs(center) else value)

    def _typical(self, formula: Expr) -> float:
        """What a mean is measured from, so that weights which do not add up to 1 cannot scale it."""
        if (node := averaged(formula)) is None:
            return 0.0
        values = self.sample.numbers(node)[rows := self.sample.where(seen=[node])]
        if not len(values) or (not divides(formula) and is_binary(values)):
            return 0.0
        return float(np.average(values, weights=self.sample.design.weights[rows]))

    def _features(self, chosen: Callable[[GAM], list[int]]) -> list[Node]:
        fits = [(each.features, fit.model) for each, fit in self.fits.made.items() if fit]
        nodes = (of[place].node for of, model in fits if isinstance(model, GAM) for place in chosen(model))
        return list(dict.fromkeys(nodes))


def _scope(point: Conditions) -> dict[Node, Argument]:
    return {node: Level(node, place) for node, place in point}
