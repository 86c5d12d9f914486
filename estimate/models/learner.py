"""A user's scikit-learn learner, cross-fitted: no row is predicted by a fit that saw its cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mgraph.errors import MGraphError
from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.models.base import is_binary
from mgraph.estimate.models.basis import Feature, linear_terms

FOLDS = 5  # each fit sees four fifths of the rows; the default of scikit-learn and of DoubleML


class Learners:
    """A regressor, a classifier or a pair. A lone regressor serves for a 0/1 outcome, but no propensity."""

    def __init__(self, learner: Any, design: SurveyDesign, seed: int) -> None:
        from sklearn.base import is_classifier

        given = list(learner) if isinstance(learner, tuple | list) else [learner]
        fitting = all(hasattr(each, "fit") and hasattr(each, "get_params") for each in given)
        if not given or not fitting or any(isinstance(each, type) for each in given):
            raise MGraphError("`learner` must be a scikit-learn estimator, or a regressor and a classifier.")
        self._regressor = next((each for each in given if not is_classifier(each)), None)
        self._classifier = next((each for each in given if is_classifier(each)), None)
        if self._classifier is not None and not hasattr(self._classifier, "predict_proba"):
            raise MGraphError(f"The learner {type(self._classifier).__name__} gives no probabilities.")
        self._seed = seed
        clusters = np.arange(len(design.weights)) if design.clusters is None else design.clusters
        clusters = np.unique(clusters, return_inverse=True)[1]
        self._folds = (np.random.default_rng(seed).permutation(clusters.max() + 1) % FOLDS)[clusters]

    def fit(
        self, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats, propensity: bool
    ) -> CrossFit | None:
        """None if the target is left to the default model."""
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        classified = is_binary(target) and (propensity or self._classifier is not None)
        if (learner := self._classifier if classified else self._regressor) is None or not np.ptp(target):
            return None
        name, matrix, models = type(learner).__name__, linear_terms(features, rows)[1:].T, []
        weighted = np.ptp(weights) > 0 and has_fit_parameter(learner, "sample_weight")
        unseeded = [k for k, v in learner.get_params().items() if k.endswith("random_state") and v is None]
        for fold in range(FOLDS):
            model, train = clone(learner), self._folds[rows] != fold
            model.set_params(**dict.fromkeys(unseeded, self._seed))
            extra = {"sample_weight": weights[train] / weights.mean()} if weighted else {}
            try:
                models.append(model.fit(matrix[train], target[train], **extra))
            except ValueError as error:
                raise MGraphError(f"The learner {name} failed on {train.sum():,} rows: {error}") from None
        return CrossFit(name, models, self._folds)


class CrossFit(NamedTuple):
    """Predicts as a `Model` does. It has no gradient, so a GAM of the same rows stands in for that."""

    name: str
    models: list[Any]  # one for each fold, fitted without it
    folds: Indices

    def predict(self, features: Sequence[Feature], rows: Indices) -> Floats:
        matrix = linear_terms(features, rows)[1:].T
        if all(len(each.values) == 1 for each in features):
            return np.mean([_predict(model, matrix) for model in self.models], axis=0)
        predicted = np.empty(len(rows))
        for fold, model in enumerate(self.models):
            if (test := self.folds[rows] == fold).any():
                predicted[test] = _predict(model, matrix[test])
        return predicted


def _predict(model: Any, matrix: Floats) -> Floats:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(matrix) @ model.classes_
    return np.ravel(model.predict(matrix))
