"""What is known of each row's confounder: a prior from its treatment and covariates, times its proxies.

Within a cell (an arm of a subgroup), U given the covariates is Gaussian, or a mixture of Gaussians with one
covariance.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.estimators.proxies.anderson import EMStep, State, fixed_point
from mgraph.estimate.estimators.proxies.columns import ALL
from mgraph.estimate.models.scoring import Expansion, newton_step

GATE_RIDGE = 0.02  # a prior standard deviation of 7, for the log odds of a component that a cell lacks


@dataclass(frozen=True)
class Context:
    """What U's prior may depend on: all that is measured of the rows, but for the proxies and the outcome."""

    cells: Indices
    design: Floats  # features by rows; it spans the cells' indicators
    weights: Floats  # they sum to the effective number of rows
    known: Floats  # 1, then any features that act on the proxies directly; the design spans them

    @classmethod
    def bare(cls, rows: int) -> Context:
        return cls(np.zeros(rows, np.intp), np.ones((1, rows)), np.ones(rows), np.ones((1, rows)))

    @cached_property
    def size(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def members(self) -> list[Indices]:
        return [np.flatnonzero(self.cells == cell) for cell in range(self.cells.max() + 1)]

    @cached_property
    def kinds(self) -> tuple[Floats, Indices | slice]:
        """The distinct columns of the design if they are just the cells, and the one that each row has."""
        if len(self.design) > len(self.members):
            return self.design, ALL
        return self.design[:, [rows[0] for rows in self.members]], self.cells

    def log_gates(self, gates: Floats, rows: slice = ALL) -> Floats:
        """The log of each component's prior chance, in these rows."""
        design, kind = self.kinds
        scores = gates @ (design[:, rows] if isinstance(kind, slice) else design)
        logs = scores - normalized(scores)[1]
        return logs if isinstance(kind, slice) else logs.take(kind[rows], axis=1)

    @cached_property
    def cell_weights(self) -> Floats:
        """Cells by rows: each row's weight, in its own cell."""
        return self.weights * (self.cells == np.arange(len(self.members))[:, None])

    def regress(self, targets: Floats, weights: Floats) -> Floats:
        """Least-squares coefficients, targets by features."""
        weighted = self.design * weights
        gram = weighted @ self.design.T + 1e-6 * np.eye(len(weighted))
        return np.linalg.solve(gram, weighted @ targets.T).T.astype(float)


class Evidence(NamedTuple):
    """Each row's proxies' log-likelihood of U = u, in canonical form: linear . u - u' precision u / 2."""

    linear: Floats
    precision: Floats


class Posterior(NamedTuple):
    """A mixture of Gaussians for each row's U. A latent class is a component at a corner, with no spread."""

    shares: Floats  # components by rows
    means: Floats  # components by rank by rows
    within: Floats | None  # rank by rank by rows: the covariance in any one component

    @property
    def mean(self) -> Floats:
        if self.within is None:
            return self.shares
        if len(self.shares) == 1:
            return self.means[0]
        return np.einsum("cn,can->an", self.shares, self.means)

    @property
    def covariance(self) -> Floats:
        assert self.within is not None
        if len(self.shares) == 1:
            return self.within
        apart = self.means - self.mean
        return self.within + np.einsum("can,cbn->abn", apart * self.shares[:, None], apart)

    def moments(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean of U, the covariance of the rows' means, and the mean of the rows' covariances."""
        share, mean = weights / weights.sum(), self.mean
        center = mean @ share
        second = (mean * share) @ mean.T
        within = np.diag(center) - second if self.within is None else self.covariance @ share
        return center, second - np.outer(center, center), within

    def reliabilities(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each principal direction of U, best first: the share of its variance known, and its scores."""
        center, between, within = self.moments(weights)
        rank = len(center) - (self.within is None)
        whitening = matrix_power((between + within)[:rank, :rank], -0.5)
        shares, axes = np.linalg.eigh(whitening @ between[:rank, :rank] @ whitening)
        return np.clip(shares[::-1], 0, 1), axes.T[::-1] @ whitening @ (self.mean - center[:, None])[:rank]


class Tilt(NamedTuple):
    """A function of each row's U to tilt by, as its mean and its mean gradient in each component."""

    values: Floats
    gradients: Floats | None

    def scaled(self, factor: float) -> Tilt:
        return Tilt(factor * self.values, None if self.gradients is None else factor * self.gradients)

    def variances(self, posterior: Posterior) -> Floats:
        """The variance of the function under each row's posterior."""
        shares, _, within = posterior
        parts = (self.values - (shares * self.values).sum(0)) ** 2
        if self.gradients is not None and within is not None:
            parts = parts + (np.einsum("abn,cbn->can", within, self.gradients) * self.gradients).sum(1)
        return (shares * parts).sum(0)

    def applied(self, posterior: Posterior, rows: slice = ALL) -> Posterior:
        """The posterior times exp(function), to first order."""
        shares, means, within = posterior
        values = self.values[:, rows]
        shares = shares * (1 + values - (shares * values).sum(0))
        if self.gradients is not None and within is not None:
            means = means + np.einsum("abn,cbn->can", within, self.gradients[..., rows])
        return Posterior(shares, means, within)


class Prior(NamedTuple):
    """A mixture of Gaussian regressions of U on the context's design, gated by a multinomial logit."""

    gates: Floats  # components by features: the log-odds of each component
    slopes: Floats  # components by rank by features
    roots: Floats  # cells by rank by rank: a square root of each covariance

    @classmethod
    def standard(cls, rank: int, context: Context) -> Prior:
        features, cells = len(context.design), len(context.members)
        roots = np.tile(np.eye(rank), (cells, 1, 1))
        return cls(np.zeros((1, features)), np.zeros((1, rank, features)), roots)

    @property
    def parameters(self) -> float:
        cells, rank, _ = self.roots.shape
        return self.gates[1:].size + self.slopes.size + cells * rank * (rank + 1) / 2

    def update(self, evidence: Evidence, context: Context, rows: slice = ALL) -> tuple[Posterior, Floats]:
        """Bayes' rule: the posterior of these rows, and the log of each one's normalizing constant."""
        design, cells = context.design[:, rows], context.cells[rows]
        covariances = self.roots @ self.roots.swapaxes(-1, -2) + 1e-9 * np.eye(self.roots.shape[-1])
        precisions: Any = np.moveaxis(np.linalg.inv(covariances), 0, -1).take(cells, axis=-1)
        centers = self.slopes @ design
        anchors = np.einsum("abn,cbn->can", precisions, centers)
        linears = anchors + evidence.linear
        precisions += evidence.precision
        volumes = _invert(precisions) + np.linalg.slogdet(covariances)[1][cells]
        means = np.einsum("abn,cbn->can", precisions, linears)
        fits = 0.5 * ((linears * means - anchors * centers).sum(1) - volumes)
        shares, totals = normalized(fits + context.log_gates(self.gates, rows))
        return Posterior(shares, means, precisions), totals

    def refitted(self, posterior: Posterior, context: Context) -> Prior:
        """The M-step. Each cell borrows rank + 2 rows of the pooled covariance, which is the weakest
        inverse Wishart prior that has a mean."""
        assert posterior.within is not None
        slopes, rank = np.empty_like(self.slopes), self.slopes.shape[1]
        sums = np.moveaxis(posterior.within @ context.cell_weights.T, -1, 0)
        for component, (share, mean) in enumerate(zip(posterior.shares, posterior.means, strict=True)):
            slopes[component] = context.regress(mean, share * context.weights)
            left = mean - slopes[component] @ context.design
            sums = sums + np.array([(left * cell) @ left.T for cell in share * context.cell_weights])
        sizes = context.cell_weights.sum(1)[:, None, None]
        roots = matrix_power((sums + (rank + 2) * sums.sum(0) / context.size) / (sizes + rank + 2), 0.5)
        return Prior(refitted_gates(self.gates, posterior.shares, context), slopes, roots)

    def mapped(self, matrix: Floats, center: Floats, context: Context) -> Prior:
        """The prior of matrix @ (U - center @ known)."""
        roots = matrix @ self.roots
        slopes = matrix @ (self.slopes - center @ context.regress(context.known, context.weights))
        return Prior(self.gates, slopes, matrix_power(roots @ roots.swapaxes(-1, -2), 0.5))


class FittedPrior(NamedTuple):
    prior: Prior
    posterior: Posterior
    log_likelihood: float


def fit_prior(prior: Prior, evidence: Evidence, context: Context, within: float, limit: int) -> FittedPrior:
    """Maximum likelihood with the evidence held fixed, to `within` so many standard errors."""

    def step(state: State) -> EMStep[FittedPrior]:
        current = Prior(*state)
        posterior, totals = current.update(evidence, context)
        fit = FittedPrior(current, posterior, float(totals @ context.weights))
        return EMStep(current.refitted(posterior, context), fit, fit.log_likelihood)

    return fixed_point(step, prior, within / context.size**0.5, limit).found


def refitted_gates(gates: Floats, shares: Floats, context: Context) -> Floats:
    """The M-step of the components' multinomial logit: a scoring step for each, as a Poisson regression, that
    moves no coefficient by over 1."""
    if len(gates) == 1:
        return gates
    (design, kind), weights = context.kinds, context.weights
    if not isinstance(kind, slice):
        weights = context.cell_weights.sum(1)
        shares = shares @ context.cell_weights.T / weights
    expected = normalized(gates @ design)[0]
    information = np.array([(design * share) @ design.T for share in expected * weights])
    at = Expansion(np.nan, ((shares - expected) * weights) @ design.T, information)
    moves = newton_step(at, gates, GATE_RIDGE * np.eye(len(design))).step
    gates = gates + moves / np.maximum(1, np.abs(moves).max(1, keepdims=True))
    return gates - gates.mean(0)


def normalized(logs: Floats) -> tuple[Floats, Floats]:
    """The softmax down each column, and the log of its divisor."""
    top = logs.max(0)
    shares = np.exp(np.maximum(logs - top, -60))
    totals = shares.sum(0)
    shares /= totals
    return shares, top + np.log(totals)


def matrix_power(matrices: Floats, power: float) -> Floats:
    """A power of each of some symmetric matrices, which are kept positive definite."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 1e-9)[..., None, :] ** power) @ vectors.swapaxes(-1, -2)


def _invert(matrices: Floats) -> Floats:
    """Inverts in place, and returns the log-determinants. Sweeping all rows at once beats LAPACK's loop."""
    logs = np.zeros(matrices.shape[-1])
    for axis in range(len(matrices)):
        pivot = np.maximum(matrices[axis, axis], 1e-12)
        logs += np.log(pivot)
        column = matrices[axis] / pivot
        matrices -= matrices[axis, :, None] * column
        matrices[axis] = matrices[:, axis] = column
        matrices[axis, axis] = -1 / pivot
    matrices *= -1
    return logs
