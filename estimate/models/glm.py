"""Linear and logistic regression by maximum likelihood, with no penalty."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.inference.linearized import Linearized
from mgraph.estimate.models.basis import Feature, linear_terms
from mgraph.estimate.models.scoring import IDENTITY, LOGIT, Expansion, LinkFunction, fisher_scoring, inverted

SINGULAR = 1e-11  # of the largest eigenvalue: a direction with less variance has only rounding error in it


class MaximumLikelihood:
    """The regression of `outcome` on an intercept and the columns of `matrix`. Some weight must be positive.

    It flags the coefficients that the data do not determine: those of `constant` or other `aliased` terms,
    and those that are `separated`, which run to infinity because the `separating` terms predict the outcome.
    """

    def __init__(self, matrix: Floats, outcome: Floats, weights: Floats, link: LinkFunction) -> None:
        self._weights, share = weights, weights / weights.sum()
        center = np.r_[0, share @ matrix]
        design = np.vstack([np.ones(len(matrix)), matrix.T]) - center[:, None]
        spread = np.sqrt(design**2 @ np.abs(share))
        self.constant = spread <= 1e-12 * np.abs(center)
        spread[self.constant] = 1
        design *= (~self.constant / spread)[:, None]
        # The fit is in uncorrelated coordinates of unit variance, and `original` leads back from them.
        roots, vectors = np.linalg.eigh((design * share) @ design.T)
        kept = roots > SINGULAR * roots[-1]
        whitening = vectors[:, kept] / np.sqrt(roots[kept])
        design, unscaling = whitening.T @ design, np.diag(1 / spread)
        unscaling[0] -= center / spread
        original = unscaling * ~self.constant @ whitening
        self.null_space = unscaling @ vectors[:, ~kept]
        self.aliased = (np.abs(self.null_space * spread[:, None]) > 1e-5).any(axis=1)

        ridge = 1e-15 * np.eye(len(design))  # keeps the information invertible under separation

        def expand(coefficients: Floats) -> Expansion:
            at = link.expand(design, outcome, share, coefficients)
            return at._replace(information=at.information + ridge)

        tolerance = math.inf if link is IDENTITY else 1e-13  # one step solves least squares
        coefficients, step, _ = fisher_scoring(expand, np.zeros(len(design)), 0 * ridge, tolerance)
        coefficients = coefficients + step
        self.solution, self.fitted = original @ coefficients, link.mean(coefficients @ design)
        self.residuals = outcome - self.fitted
        # Coefficients by rows: the derivative in each row's outcome, per unit of its weight.
        self.response = original @ inverted(expand(coefficients).information) @ design / weights.sum()

        # Under separation each step adds about 1 to the log odds; a converged one adds next to nothing.
        self.separated = self.separating = (np.abs(original @ step) * spread > 1e-3) & (link is LOGIT)
        if link is LOGIT and np.minimum(self.fitted, 1 - self.fitted)[share != 0].max() < 1e-4:
            pull = np.abs(self.solution) * spread  # every row is separated, so every term drifts
            self.separated, self.separating = np.ones(len(pull), bool), pull >= 0.1 * pull[1:].max(initial=0)

    @property
    def coefficients(self) -> Floats:
        """The intercept first, and NaN where the data do not determine one."""
        return np.where(self.aliased | self.separated, np.nan, self.solution)

    def linearized(self, outcome: Linearized, weights: Linearized) -> Linearized:
        """The coefficients, given how the outcomes and weights that were fitted depend on the data."""
        return Linearized(
            self.coefficients,
            (weights, lambda up: up @ self.response * self.residuals),
            (outcome, lambda up: up @ self.response * self._weights),
        )


class GLM:
    """A `Model` that is linear in its features. It predicts NaN where its own rows do not span them."""

    def __init__(
        self, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats, link: LinkFunction
    ) -> None:
        self._link, self._weights, design = link, weights, linear_terms(features, rows)
        self._fit = MaximumLikelihood(design[1:].T, target, weights, link)
        if self._fit.separated.any():
            raise Unsupported("the confounders predict the treatment, the outcome or a gap perfectly")
        self.fitted = self._fit.fitted
        self.leverage = (design * self._fit.response).sum(axis=0) * weights * link.variance(self.fitted)

    def predict(self, features: Sequence[Feature], rows: Indices) -> Floats:
        design = linear_terms(features, rows)
        spanned = (np.abs(self._fit.null_space.T @ design) < 1e-4).all(axis=0)
        return np.where(spanned, self._link.mean(self._fit.solution @ design), np.nan)

    def gradient(self, features: Sequence[Feature], rows: Indices, weights: Floats, means: Floats) -> Floats:
        return linear_terms(features, rows) @ (weights * self._link.variance(means))

    def response(self, gradient: Floats) -> Floats:
        return self._weights * (gradient @ self._fit.response)
