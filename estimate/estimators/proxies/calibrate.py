"""The default estimator: adjust for the posterior of U, and count the error of the model that gave it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.estimators.proxies.choose import Latent
from mgraph.estimate.estimators.proxies.classes import Classes
from mgraph.estimate.estimators.proxies.cohort import AdjustedMeans, Cohort
from mgraph.estimate.estimators.proxies.curves import Curve, candidates
from mgraph.estimate.estimators.proxies.factors import Factors
from mgraph.estimate.estimators.proxies.outcome import CalibratedRegression
from mgraph.estimate.estimators.proxies.posterior import Evidence, Posterior, Tilt, fit_prior
from mgraph.estimate.estimators.proxies.propagation import propagated
from mgraph.estimate.estimators.proxies.resize import strengths
from mgraph.estimate.estimators.proxies.shape import reshaped
from mgraph.estimate.estimators.proxies.skew import matters, skewed
from mgraph.estimate.inference.linearized import Linearized
from mgraph.estimate.models.base import is_binary


class Calibrated:
    def __init__(self, model: Latent, regression: CalibratedRegression) -> None:
        self.model, self.regression = model, regression
        self._through_model = cache(lambda target: propagated(model, self._tilt(target)))

    @cached_property
    def means(self) -> AdjustedMeans:
        regression, cohort = self.regression, self.regression.cohort
        # A mean that the ridges decide, with an error past the outcome's own spread, is no estimate.
        spread = regression.outcome[cohort.fitted].var()
        guessed = regression.prior_variance(np.eye(len(cohort.targets))) > spread
        value = Linearized(np.where(guessed, np.nan, regression.values), (cohort.weighting, self._influence))
        if regression.logit:  # its implied weights are huge where the risk is near 0, and hide the overlap
            regression = CalibratedRegression(cohort, regression.outcome, regression.posterior, linear=True)
        return AdjustedMeans(value, regression.implied, self._description())

    def _tilt(self, target: int) -> Tilt:
        """A target's tilt in the model's own components, which the regression's posterior may have sliced."""
        tilt, shares = self.regression.tilt(target), self.regression.posterior.shares
        if tilt.gradients is None or len(shares) == len(self.model.posterior.shares):
            return tilt
        return Tilt(np.zeros((1, shares.shape[1])), (shares[:, None] * tilt.gradients).sum(0, keepdims=True))

    def _influence(self, combinations: Floats) -> Floats:
        """Each row's influence on combinations of the targets, scaled up to carry their prior variance."""
        total = combinations @ self.regression.influence
        for target in np.flatnonzero(combinations.any(0)).tolist():
            total += combinations[:, target, None] * self._through_model(target)
        variance = (total * total) @ self.model.context.weights + 1e-300
        return total * np.sqrt(1 + self.regression.prior_variance(combinations) / variance)[:, None]

    def _description(self) -> str:
        link = "logistic" if self.regression.logit else "linear"
        shape = f" (a mixture of {self.model.components} Gaussians)" * (self.model.components > 1)
        curves = "".join(f", with {curve.name}" for curve in self.regression.curves)
        posterior = f"the posterior of {self.model}{shape}"
        return f"{link} regression in each arm, calibrated to {posterior}{curves}"


def calibrate(model: Latent, cohort: Cohort, outcome: Floats, seed: int) -> Calibrated:
    """The outcome's regression on the model's posterior, with the curves and the prior's shape that it needs.

    Gaussian proxies of a linear outcome need only U's first two moments, whatever its shape. All else needs
    U's whole distribution, and so does a fair test for curves.
    """
    if isinstance(model, Classes):
        return Calibrated(model, CalibratedRegression(cohort, outcome, model.posterior))
    straight = None
    if model.items.families == {"gaussian"} and not is_binary(outcome[cohort.fitted]):
        straight = CalibratedRegression(cohort, outcome, corrected_posterior(model))
        if not straight.lacks(candidates(cohort, straight.posterior)):
            return Calibrated(model, straight)
    shaped = reshaped(model, np.random.default_rng(seed))
    regression = _curved(CalibratedRegression(cohort, outcome, corrected_posterior(shaped)))
    if straight and not regression.curves:
        return Calibrated(model, straight)
    return Calibrated(shaped, regression)


def recalibrate(rival: Latent, fits: Sequence[Calibrated], outcome: Floats, seed: int) -> AdjustedMeans:
    """A rival model's means, with a search for shape and curves only if the chosen model's found any."""
    cohort = fits[0].regression.cohort
    if any(fit.model.components > 1 or fit.regression.curves for fit in fits):
        return calibrate(rival, cohort, outcome, seed).means
    return Calibrated(rival, CalibratedRegression(cohort, outcome, corrected_posterior(rival))).means


def corrected_posterior(model: Latent) -> Posterior:
    """The posterior, allowing for the error in the loadings and, where it matters, for skew."""
    if isinstance(model, Classes):
        return model.posterior
    tempered = _tempered(model)
    if not matters(model):
        return tempered
    sliced = skewed(model)
    return sliced._replace(means=sliced.means + tempered.mean - model.posterior.mean)


def _tempered(model: Factors) -> Posterior:
    """The posterior with the proxies' likelihood tempered, for the error in the loadings.

    With p items and N rows, a factor of signal-to-noise ratio s is noisier than its fit believes, by about
    the ratio 1 + p / (N s). The spiked covariance model gives s from the fitted ratio.
    """
    fitted, axes = strengths(model)
    aspect = (len(model.items) - model.rank) / model.context.size
    middle = np.maximum(fitted - aspect, 2 * aspect**0.5) / 2
    signal = middle + np.sqrt(np.maximum(middle**2 - aspect, 0))
    # The cap spares a factor at the edge of the noise, whose correction would be all error: its noise may
    # grow by a fifth of its signal at most.
    inflation = np.minimum(1 + aspect / signal, 1 + 0.2 * np.maximum(fitted, 0))
    root = axes.T * inflation**-0.5 @ axes
    (linear, precision), mean = model.found.evidence, model.posterior.mean
    weaker = np.tensordot(root, root @ precision, 1)
    surprise = linear - np.einsum("abn,bn->an", precision, mean)
    evidence = Evidence(np.einsum("abn,bn->an", weaker, mean) + root @ root @ surprise, weaker)
    return fit_prior(model.parameters.prior, evidence, model.context, 0.02, 60).posterior


def _curved(regression: CalibratedRegression) -> CalibratedRegression:
    """Adds curves while the residuals call for one."""
    cohort, posterior = regression.cohort, regression.posterior
    untried = candidates(cohort, posterior)
    chosen: dict[str, Curve] = {}
    while curve := regression.lacks(untried):
        chosen[curve.name] = curve
        untried = [other for other in untried if other.name != curve.name or other.by_group > curve.by_group]
        regression = CalibratedRegression(cohort, regression.outcome, posterior, list(chosen.values()))
    return regression
