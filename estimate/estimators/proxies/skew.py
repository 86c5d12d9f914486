"""Lets the confounder be skewed along the direction that separates the arms, where proxies are not Gaussian.

Selection into an arm skews U along that one direction. A coin or a count measures U least well in the tails,
where the prior's shape then decides the posterior, and a Gaussian fit to each row hides that shape. So the
likelihood is evaluated on a few points along the direction, and each cell's prior gets its own width on
either side.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mgraph.estimate.arrays import Floats
from mgraph.estimate.estimators.proxies.factors import Factors
from mgraph.estimate.estimators.proxies.posterior import Posterior, Prior, normalized
from mgraph.estimate.models.scoring import Expansion, expansion, fisher_scoring

POINTS, WEIGHTS = hermegauss(7)
GRID = np.linspace(-6, 6, 121)
RIDGE = 2.0  # a prior standard deviation of 0.7 on each shape, where 0.5 on the square would undo the normal
BLUR = 0.03  # the share of U's variance that is unknown; the prior's shape moves a posterior by that share


def matters(model: Factors) -> bool:
    """Skew cannot matter with Gaussian proxies, a prior that is a mixture, or a sharply measured U."""
    if model.items.families == {"gaussian"} or model.components > 1:
        return False
    return bool(np.trace(model.posterior.covariance).mean() > BLUR * model.rank)


def skewed(model: Factors) -> Posterior:
    """The posterior as slices across the direction, one for each point."""
    context, prior = model.context, model.parameters.prior
    mean, covariance = model.posterior.mean, model.posterior.covariance
    directions = _directions(prior, len(context.members), context.cell_weights.sum(1))[context.cells].T
    along = _along(covariance, directions)
    means, within = mean + POINTS[:, None, None] * along, covariance - along * along[:, None]
    logs = np.array([_slice(model, center, within, directions) for center in means])
    logs += (np.log(WEIGHTS) + POINTS**2 / 2)[:, None]
    places = ((means - prior.slopes[0] @ context.design) * directions).sum(1)
    for rows in context.members:
        logs[:, rows] += _reshaping(places[:, rows], logs[:, rows], context.weights[rows])
    return Posterior(normalized(logs)[0], means, within)


def _slice(model: Factors, center: Floats, within: Floats, directions: Floats) -> Floats:
    """The log of the posterior density across the slice, by a Newton step in it. `center` takes that step."""
    evidence = model.evidence_at(center, within)
    misfit = model.misfit(model.parameters, evidence, Posterior(np.ones((1, 1)), center[None], within))
    local, totals = model.parameters.prior.update(evidence, model.context)
    along = _along(local.covariance, directions)
    spread = (along * directions).sum(0)
    score = ((center - local.mean) * directions).sum(0) / spread
    center[:] = local.mean + score * along
    return totals + misfit - score**2 / 2 - np.log(spread)


def _along(covariance: Floats, directions: Floats) -> Floats:
    """How U moves with one standard deviation of its combination."""
    moves = np.einsum("abn,bn->an", covariance, directions)
    return moves / np.sqrt((moves * directions).sum(0))


def _directions(prior: Prior, cells: int, sizes: Floats) -> Floats:
    """Cells by rank: the combination of U, of unit variance in the cell, that tells it from the rest."""
    centers = prior.slopes[0, :, :cells]
    apart = (centers - centers @ sizes[:, None] / sizes.sum()).T + 1e-9
    whitened = np.linalg.solve(prior.roots, apart[..., None])
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    return np.linalg.solve(prior.roots, whitened)[..., 0].astype(float)


def _shapes(places: Floats) -> Floats:
    """Terms of a log density that move its center, its width, and its width on one side against the other."""
    return np.stack([places, places**2, places * np.sqrt(1 + places**2)])


def _reshaping(places: Floats, logs: Floats, weights: Floats) -> Floats:
    """The log of the best prior over the standard normal, at the places, by maximum likelihood."""
    shapes, on_grid = _shapes(places), _shapes(GRID)

    def expand(tilt: Floats) -> Expansion:
        prior, divisor = normalized(tilt @ on_grid - GRID**2 / 2)
        posterior, totals = normalized(logs + np.tensordot(tilt, shapes, 1))
        scores = (shapes * posterior).sum(1) - (on_grid @ prior)[:, None]
        return expansion((divisor - totals) @ weights, scores, weights, weights)

    tilt = fisher_scoring(expand, np.zeros(3), RIDGE * np.eye(3), 1e-3, 30).coefficients
    return np.tensordot(tilt, shapes, 1)
