"""The methods of Kallus, Mao and Udell: the usual adjustments, taking the inferred confounder as measured.

All but matching are the one-step estimator's own regressions and weights. They use GLMs, so that no estimate
changes under a linear map of the confounder, of which only the column space is recovered.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mgraph.errors import NoEstimateError
from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.levels import Column
from mgraph.estimate.data.sample import Sample, Stratum, SurveyDesign
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.one_step.fits import Corrected, Fits
from mgraph.estimate.estimators.one_step.functions import (
    Function,
    Level,
    Nuisance,
    Numeric,
    Own,
    Power,
    Prediction,
    product,
)
from mgraph.estimate.estimators.one_step.representer import propensities, representer
from mgraph.estimate.estimators.proxies.cohort import AdjustedMeans, Cohort
from mgraph.estimate.inference.linearized import with_influence
from mgraph.estimate.models.base import is_binary
from mgraph.estimate.models.glm import GLM
from mgraph.model.nodes import Indicator, Node

GROUP, SUBGROUP, TREATMENT, OUTCOME = "group", "subgroup", "treatment", "outcome"


class _Adjusters:
    """Each method gives a target's value, with each row's influence on it and implied weight in it."""

    def __init__(self, cohort: Cohort, outcome: Floats, confounders: Floats) -> None:
        self._cohort, self._points = cohort, _whitened(np.vstack([confounders, cohort.covariates]))
        columns: dict[Node, Column] = {f"term {i}": Column(term) for i, term in enumerate(self._points)}
        self._terms, levels = tuple(map(Own, columns)), tuple(map(float, range(cohort.group_count)))
        for node, at in (GROUP, cohort.groups), (SUBGROUP, cohort.subgroups), (TREATMENT, cohort.treatments):
            count = cohort.arms if node == TREATMENT else cohort.group_count
            columns[node] = Column(np.where(at < 0, np.nan, at), levels[:count])
        for node, gaps in ((TREATMENT, cohort.treatments < 0), (OUTCOME, ~cohort.fitted)):
            columns[Indicator(node)] = Column(gaps.astype(float), (0.0, 1.0))
        columns[OUTCOME] = Column(np.where(cohort.fitted, outcome, 0))
        self._sample = Sample(columns, SurveyDesign.weighted(cohort.weights * cohort.stands_for))
        self._plain = Fits(self._sample, OUTCOME, default=GLM)
        self._augmented = Fits(self._sample, OUTCOME, representer, GLM)
        self._sets: dict[bytes, Indices] = {}

    def linear(self, group: int, linear: bool = True) -> Corrected:
        """One regression on the group and the terms, averaged over the subgroup."""
        model = Nuisance(Numeric(Own(OUTCOME)), (Own(GROUP), *self._terms), linear=linear)
        return self._average(self._plain, Prediction(model, (Level(GROUP, group), *self._terms)), group)

    def logistic(self, group: int) -> Corrected:
        if not is_binary(self._sample[OUTCOME]):
            raise NoEstimateError("The method logistic needs an outcome of 0 and 1, or one named level.")
        # A logit's own implied weights are huge where the risk is near 0, and say little about overlap.
        return self.linear(group, linear=False)._replace(response=self.linear(group).response)

    def weighting(self, group: int) -> Corrected:
        """The mean of the arm's complete cases, weighted by their inverse propensities."""
        mean = Nuisance(Numeric(Own(OUTCOME)), (), self._complete(group), Power(self._propensity(group), -1))
        return self._plain.corrected(self._plain.value(Prediction(mean)))

    def doubly_robust(self, group: int) -> Corrected:
        try:
            self._augmented.value(prediction := self._within(group, linear=False))
        except Unsupported:  # too few events in this arm for a logit; any regression serves beside weights
            prediction = self._within(group, linear=True)
        return self._average(self._augmented, prediction, group)

    def matching(self, group: int, points: Floats | None = None) -> Corrected:
        """Matches the arm's complete cases with all the other rows of the subgroup."""
        from mgraph.estimate.estimators.proxies.matching import full_matching

        points = self._points if points is None else points
        weights, outcome = self._sample.design.weights, self._sample[OUTCOME]
        members, inside = self._cohort.groups == group, self._sample.where(self._complete(group)[:1])
        # As in Abadie and Imbens's variance, a regression tells the outcome's noise from its trend.
        trend = np.where(inside, self._plain.value(self._within(group, linear=True)).value, 0)
        if np.isnan(trend).any() or np.isnan(points[:, inside]).any():
            return Corrected(np.nan, 0 * weights, 0 * weights)
        others = inside & ~members
        if (key := b"".join(sorted([members.tobytes(), others.tobytes()]))) not in self._sets:
            sets = self._sets[key] = np.zeros(len(members), np.intp)
            if others.any():
                sets[members], sets[others] = full_matching(points[:, members].T, points[:, others].T)
        sets, share = self._sets[key], inside / (inside @ weights)
        implied = members * (np.bincount(sets, weights * share) / np.bincount(sets, weights * members))[sets]
        influence = share * (trend - trend @ (share * weights)) + implied * (outcome - trend)
        return Corrected(float((implied * weights) @ outcome), influence, implied)

    def propensity_matching(self, group: int) -> Corrected:
        chances = self._plain.value(self._propensity(group)).value
        return self.matching(group, np.broadcast_to(chances, (1, len(self._sample))))

    def _complete(self, group: int) -> Stratum:
        """The conditions that make a row a complete case of the group, its subgroup first."""
        subgroup, arm = divmod(group, self._cohort.arms)
        return (SUBGROUP, subgroup), (Indicator(TREATMENT), 0), (TREATMENT, arm), (Indicator(OUTCOME), 0)

    def _propensity(self, group: int) -> Function:
        subgroup, *rest = self._complete(group)
        unmet = [(node, place) for node, place in rest if (self._sample[node] != place).any()]
        met = [subgroup, *(condition for condition in rest if condition not in unmet)]
        return product(factor for _, factor in propensities(self._sample, self._terms, met, unmet))

    def _within(self, group: int, linear: bool) -> Prediction:
        model = Nuisance(Numeric(Own(OUTCOME)), self._terms, self._complete(group), linear=linear)
        return Prediction(model, self._terms)

    def _average(self, fits: Fits, prediction: Prediction, group: int) -> Corrected:
        return fits.corrected(fits.value(Prediction(Nuisance(prediction, (), self._complete(group)[:1]))))


PAPER_METHODS: dict[str, tuple[Callable[[_Adjusters, int], Corrected], str]] = {
    "linear": (_Adjusters.linear, "linear regression"),
    "logistic": (_Adjusters.logistic, "logistic regression"),
    "weighting": (_Adjusters.weighting, "inverse propensity weighting"),
    "doubly-robust": (_Adjusters.doubly_robust, "the doubly robust estimator"),
    "matching": (_Adjusters.matching, "full matching on Mahalanobis distance"),
    "propensity-matching": (_Adjusters.propensity_matching, "full matching on the propensity score"),
}


@np.errstate(all="ignore")
def adjust(method: str, cohort: Cohort, outcome: Floats, confounders: Floats) -> AdjustedMeans:
    """Each target by one of the paper's methods. Raises Unsupported if a regression has no solution."""
    (adjusted, description), adjusters = PAPER_METHODS[method], _Adjusters(cohort, outcome, confounders)
    found = [adjusted(adjusters, group) for group in cohort.targets]
    values, influence, implied = map(np.array, zip(*found, strict=True))
    value = with_influence(values, influence, cohort.weighting * cohort.stands_for)
    return AdjustedMeans(value, implied * cohort.stands_for, description)


def _whitened(terms: Floats) -> Floats:
    """Uncorrelated at unit variance, so that Euclidean distance is Mahalanobis distance."""
    _, values, rows = np.linalg.svd(terms - terms.mean(1, keepdims=True), full_matrices=False)
    return rows[values > 1e-7 * values.max(initial=0)] * np.sqrt(terms.shape[1])
