"""Lets the confounder be skewed or clumped, by adding Gaussians to its prior while AIC improves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.estimators.proxies.choose import MARGIN
from mgraph.estimate.estimators.proxies.factors import Factors
from mgraph.estimate.estimators.proxies.posterior import (
    Context,
    FittedPrior,
    Posterior,
    fit_prior,
    matrix_power,
)
from mgraph.estimate.estimators.proxies.resize import soft_clusters

MOST_COMPONENTS = 8  # a limit on time; AIC chooses the number


def reshaped(model: Factors, rng: np.random.Generator) -> Factors:
    """The model with the best mixture as its prior, or as it was if one Gaussian will do."""
    context, (_, means, within), plain = model.context, model.posterior, model.parameters.prior

    # The expanded likelihood of other families blurs a slight skew, and a mixture fitted to that does harm. A
    # skewness s gains s^2 / 12 a row, so 0.02 asks for a skewness of 0.5.
    least_gain = 0 if model.items.families == {"gaussian"} else 0.02 * context.size

    def aic_score(fit: FittedPrior) -> float:
        return fit.log_likelihood - fit.prior.parameters - MARGIN * len(fit.prior.gates)

    def fitted(shares: Floats) -> FittedPrior:
        gates, slopes, copies = (np.repeat(part, len(shares), axis=0) for part in (*plain[:2], means))
        start = plain._replace(gates=gates, slopes=slopes)
        start = start.refitted(Posterior(shares, copies, within), context)
        return fit_prior(start, model.found.evidence, context, 0.3, 15)

    straight = float(model.found.totals @ context.weights)
    best = FittedPrior(plain, model.posterior, straight)
    for count in range(2, MOST_COMPONENTS + 1):
        starts = _halved(best.posterior, context), soft_clusters(means[0], count, rng)
        fit = max(map(fitted, starts), key=aic_score)
        if aic_score(fit) <= aic_score(best) or fit.log_likelihood - straight < least_gain / 2:
            break
        best = fit
    if best.prior is plain or best.log_likelihood - straight < least_gain:
        return model
    return replace(model, parameters=model.parameters.with_prior(best.prior), inferred=None).fitted(0.03, 40)


def _halved(posterior: Posterior, context: Context) -> Floats:
    """The shares, with the least Gaussian component cut across the direction of its skew in each cell."""
    cuts = []
    for share, means in zip(posterior.shares, posterior.means, strict=True):
        weights = share * context.weights
        left = means - context.regress(means, weights) @ context.design
        points = matrix_power((left * weights) @ left.T / weights.sum(), -0.5) @ left
        far, skew = np.zeros(len(share), bool), 0.0
        for rows in context.members:
            own, weight = points[:, rows], weights[rows]
            direction = own @ (weight * (own * own).sum(0))
            for _ in range(5):
                along = direction @ own / (np.linalg.norm(direction) + 1e-100)
                direction = own @ (weight * along**2)
            far[rows], skew = along > 0.7, skew + direction @ direction / weight.sum()
        cuts.append((skew * np.trace((left * weights) @ left.T) / weights.sum(), 0.01 + 0.98 * far))
    worst = int(np.argmax([skew for skew, _ in cuts]))
    far = posterior.shares[worst] * cuts[worst][1]
    return np.vstack([np.delete(posterior.shares, worst, 0), posterior.shares[worst] - far, far])
