"""What an estimator needs of a regression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.inference.variance import effective_size
from mgraph.estimate.models.basis import Feature


class Model(Protocol):
    """A regression that has been fitted on some rows of a sample."""

    fitted: Floats  # the predictions for its own rows

    @property
    def leverage(self) -> Floats | float:
        """How far each of its own rows pulls its own prediction: the diagonal of the hat matrix."""

    def predict(self, features: Sequence[Feature], rows: Indices) -> Floats:
        """The mean of the target in these rows, given these values of the features."""

    def gradient(self, features: Sequence[Feature], rows: Indices, weights: Floats, means: Floats) -> Floats:
        """The gradient in the coefficients of a weighted sum of predictions, which are the `means`."""

    def response(self, gradient: Floats) -> Floats:
        """The derivative in each fitted row's target of a quantity with this gradient in the coefficients."""


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def information_weights(design: SurveyDesign, rows: Indices, weights: Floats) -> Floats:
    """The weights of these rows, scaled to add up to their effective sample size, as a penalty needs."""
    if weights.min() < 0:
        raise Unsupported("its formula gives some rows a negative weight")
    squares = (weights / design.weights[rows]) ** 2 * design.squares[rows]
    return weights * (effective_size(weights, squares) / weights.sum())
