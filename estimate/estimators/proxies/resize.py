"""Starting points for EM: a model of one size from the fit of another, or from the spectrum of the items.

The constants here only place a start, which EM then leaves.
"""

from __future__ import annotations

import math
import warnings

import numpy as np
from scipy.linalg import block_diag

from mgraph.estimate.arrays import Floats, Singles
from mgraph.estimate.estimators.proxies.classes import Answers, Classes
from mgraph.estimate.estimators.proxies.factors import FactorParameters, Factors
from mgraph.estimate.estimators.proxies.items import ItemBank
from mgraph.estimate.estimators.proxies.pairs import Pairs
from mgraph.estimate.estimators.proxies.posterior import Context, Prior, normalized


def leading(matrix: Singles, count: int, passes: int = 4) -> tuple[Floats, Floats]:
    """The largest eigenvalues of matrix matrix' / columns, and their vectors, after some power iterations."""
    from sklearn.utils.extmath import randomized_svd

    vectors, values, _ = randomized_svd(
        matrix, count, n_iter=passes, power_iteration_normalizer="LU", random_state=0
    )
    return values.astype(float) ** 2 / matrix.shape[1], vectors.astype(float)


def noise_edge(items: int, rows: int) -> float:
    """The largest eigenvalue that standardized noise gives, by the law of Marchenko and Pastur."""
    return (1 + math.sqrt(items / rows)) ** 2


class Spectrum:
    """The principal components of the standardized items."""

    def __init__(self, items: ItemBank, context: Context, most: int) -> None:
        self.empty = _independent(items, context)
        residuals, self.information = self.empty.residuals()
        edge = noise_edge(len(items), items.rows)
        for count in (10, 30, 100):
            self.values, self.vectors = leading(residuals, min(count, most))
            if self.values[-1] < edge or count >= most:
                break
        self.plain_rank = max(1, int((self.values > edge).sum()))
        self.scores = self.vectors.T.astype(np.float32) @ residuals

    def factors(self, rank: int) -> Factors:
        model = _extended(self.empty, self.values[:rank], self.vectors[:, :rank], self.information)
        return model if model.rank == rank else grown(model.fitted(1, 10), rank - model.rank)

    def classes(self, answers: Answers, count: int, rng: np.random.Generator) -> Classes:
        shares = soft_clusters(self.scores[: max(count - 1, 1)].astype(float), count, rng)
        return Classes.from_shares(answers, self.empty.context, shares)


def grown(model: Factors, extra: int = 1) -> Factors:
    """The model with new factors along the main directions of the residuals."""
    residuals, information = model.residuals()
    return _extended(model, *leading(residuals, extra), information)


def shrunk(model: Factors) -> Factors:
    """The model without its weakest factor."""
    kept, center = strengths(model)[1][:-1], np.zeros((model.rank, len(model.context.known)))
    return Factors(model.items, model.context, model.mapped(model.parameters, model.posterior, kept, center))


def strengths(model: Factors) -> tuple[Floats, Floats]:
    """Each principal factor's ratio of signal to noise, strongest first, and its direction as a row."""
    context = model.context
    values, vectors = np.linalg.eigh(model.found.evidence.precision @ context.weights / context.size)
    return values[::-1], vectors.T[::-1]


def split(model: Classes) -> Classes:
    """The model with its worst-fitting class cut in two, along the main direction of its residuals."""
    residuals, shares = model.residuals()[0], model.posterior.shares
    cuts = []
    for share in shares:
        rows = np.flatnonzero(share > 0.1)
        if len(rows) < 2:
            cuts.append((-np.inf, np.zeros(len(residuals))))
            continue
        part = residuals[:, rows] * np.sqrt(share[rows])
        part /= np.sqrt((part * part).mean(1, keepdims=True)) + 1e-6
        (value,), vector = leading(part, 1, passes=2)
        cuts.append(((value - noise_edge(*part.shape)) * np.sqrt(share.sum()), vector[:, 0]))
    worst = int(np.argmax([excess for excess, _ in cuts]))
    side = 0.5 + 0.45 * np.tanh(2 * cuts[worst][1] @ residuals)
    shares = np.vstack([np.delete(shares, worst, 0), shares[worst] * side, shares[worst] * (1 - side)])
    return Classes.from_shares(model.answers, model.context, shares)


def merged(model: Classes) -> Classes:
    """The model with the two classes joined that differ least, by Ward's measure."""
    shares, angles = model.posterior.shares, model.parameters.angles
    sizes = shares @ model.context.weights + 1e-9
    distances = (angles[:, None] - angles) ** 2 @ model.answers.matrix.mean(1)[model.answers.asked]
    costs = distances / (1 / sizes + 1 / sizes[:, None]) + np.diag(np.full(len(sizes), np.inf))
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    joined = np.vstack([np.delete(shares, pair, 0), shares[pair].sum(0)])
    return Classes.from_shares(model.answers, model.context, joined)


def soft_clusters(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Clusters by rows: memberships that fall off with the distance from the centers of k-means."""
    from sklearn.cluster import KMeans
    from sklearn.metrics.pairwise import euclidean_distances

    some = points[:, rng.permutation(points.shape[1])[:3000]].T  # enough for a start
    with warnings.catch_warnings(action="ignore"):  # that there are fewer distinct points than clusters
        fit = KMeans(count, n_init=2, random_state=int(rng.integers(2**32))).fit(some)
    # Threads may add in any order, and the same seed must give the same numbers.
    distances = euclidean_distances(fit.cluster_centers_.round(8), points.T, squared=True)
    return normalized(-distances / (distances.min(0).mean() + 1e-12))[0]


def _independent(items: ItemBank, context: Context) -> Factors:
    """The model with no factor."""
    intercepts, noise = np.zeros(len(items)), np.ones(len(items))
    for block in items.blocks:
        seen = block.seen.sum(1)
        mean = (block.values.sum(1, dtype=float) + 0.05) / (seen + 0.1)
        if block.family == "binary":
            intercepts[block.span] = np.log(mean / (1 - mean))
        elif block.family == "count":
            variance = np.einsum("jn,jn->j", block.values, block.values) / seen - mean**2
            intercepts[block.span] = np.log(mean)
            noise[block.span] = np.maximum((variance - mean) / mean**2, 0.01)
    known = context.known[:, : 0 if items.families == {"gaussian"} else items.rows]
    loadings = np.pad(intercepts[:, None], [(0, 0), (0, len(known) - 1)])
    spreads = np.zeros((len(Pairs(len(known))), known.shape[1]))
    parameters = FactorParameters(loadings, np.log(noise), *Prior.standard(0, context), known, spreads)
    model = Factors(items, context, parameters)
    return model.fitted(0.3, 10) if len(known) > 1 else model


def _extended(model: Factors, values: Floats, vectors: Floats, information: Floats) -> Factors:
    """The model with a further factor for each of these principal components of its residuals."""
    now, extra = model.parameters, len(values)
    new = vectors * np.sqrt(np.maximum(values - 1, 0.2 * values)) / np.sqrt(information)[:, None]
    new /= np.maximum(1, np.linalg.norm(new, axis=1, keepdims=True) / 2)
    slopes = np.pad(now.slopes, [(0, 0), (0, extra), (0, 0)])
    roots = np.array([block_diag(root, np.eye(extra)) for root in now.roots])
    now = now._replace(loadings=np.hstack([now.loadings, new]), slopes=slopes, roots=roots)
    if now.means.size:
        # The likelihood is first expanded at the old factors' posterior, with the new factors at 0.
        mean = np.pad(model.posterior.mean, [(0, extra), (0, 0)])
        covariance = np.pad(model.posterior.covariance, [(0, extra), (0, extra), (0, 0)])
        means, spreads = Pairs(now.loadings.shape[1]).moments(model.context.known, mean, covariance)
        now = now._replace(means=means, spreads=spreads)
    return Factors(model.items, model.context, now)
