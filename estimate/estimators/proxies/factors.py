"""A probabilistic factor model of the items, fitted by variational EM.

Item j of row i has the natural parameter eta = loadings_j . (known_i, U_i). Each step replaces every entry's
log-likelihood by its quadratic expansion in eta, exact for a Gaussian item, so that both halves of the step
are weighted least squares. U is standardized after each step, which speeds EM and fixes the scale.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats, Singles
from mgraph.estimate.estimators.proxies.anderson import EMStep, State, fixed_point
from mgraph.estimate.estimators.proxies.items import Block, ItemBank, log_likelihood, working
from mgraph.estimate.estimators.proxies.pairs import Pairs
from mgraph.estimate.estimators.proxies.posterior import (
    Context,
    Evidence,
    Posterior,
    Prior,
    Tilt,
    matrix_power,
)

LEAST_NOISE = 1e-4  # of a standardized item, so that single precision can hold its weight


class FactorParameters(NamedTuple):
    loadings: Floats  # items by known features, then factors
    log_noise: Floats  # a Gaussian item's variance, or a count's overdispersion
    gates: Floats
    slopes: Floats
    roots: Floats
    # Where the likelihood is expanded: the mean of (known, U), and its packed covariance. Empty if Gaussian.
    means: Floats
    spreads: Floats

    @property
    def prior(self) -> Prior:
        return Prior(self.gates, self.slopes, self.roots)

    def with_prior(self, prior: Prior) -> FactorParameters:
        return self._replace(**prior._asdict())


SHARED = 5  # the parameters that belong to no one row


class FactorInference(NamedTuple):
    evidence: Evidence
    posterior: Posterior
    totals: Floats


class WorkingResponses(NamedTuple):
    """Each entry's log-likelihood, expanded as scale * (response * eta - weight * eta^2 / 2)."""

    block: Block
    response: Singles
    weight: Singles
    scale: Floats
    excess: Floats | None = None


@dataclass(frozen=True)
class Factors:
    items: ItemBank
    context: Context
    parameters: FactorParameters
    inferred: FactorInference | None = None
    converged: bool = False

    @property
    def components(self) -> int:
        """How many Gaussians make up U's prior."""
        return len(self.parameters.gates)

    def __str__(self) -> str:
        return f"{self.rank} factor" + "s" * (self.rank > 1)

    @property
    def rank(self) -> int:
        return self.parameters.loadings.shape[1] - len(self.context.known)

    @property
    def posterior(self) -> Posterior:
        return self.found.posterior

    @cached_property
    def found(self) -> FactorInference:
        return self.inferred or self.step(self.parameters).found

    @property
    def degrees(self) -> float:
        """The number of free parameters."""
        noises = sum(len(block.values) for block in self.items.blocks if block.family != "binary")
        items, width = self.parameters.loadings.shape
        return (items - self.rank) * width + noises + self.parameters.prior.parameters

    @cached_property
    def log_likelihood(self) -> float:
        return float(self.row_likelihoods(self.parameters, self.found) @ self.context.weights)

    def fitted(self, precision: float, limit: int) -> Factors:
        """The model after `limit` steps of EM, or once a step is under `precision` standard errors."""
        tolerance = precision / self.context.size**0.5
        state, found, converged = fixed_point(self.step, self.parameters, tolerance, limit, SHARED)
        return replace(self, parameters=FactorParameters(*state), inferred=found, converged=converged)

    def step(self, state: State, tilt: Tilt | None = None) -> EMStep[FactorInference]:
        """One step of EM, with each posterior tilted if a `tilt` is given."""
        now, context = FactorParameters(*state), self.context
        pairs = Pairs(now.loadings.shape[1])
        firsts, seconds = np.zeros_like(now.loadings), np.zeros((len(self.items), len(pairs)))
        excess = np.zeros((2, len(self.items)))
        inferred = _blank(len(now.gates), self.rank, self.items.rows)
        for rows, responses in self.working_responses(now):
            evidence = _evidence(responses, now.loadings, pairs, context.known[:, rows])
            posterior, totals = now.prior.update(evidence, context, rows)
            posterior = tilt.applied(posterior, rows) if tilt else posterior
            wholes = (*inferred.evidence, *inferred.posterior, inferred.totals)
            for whole, part in zip(wholes, (*evidence, *posterior, totals), strict=True):
                np.asarray(whole)[..., rows] = part
            means, spreads = pairs.moments(context.known[:, rows], posterior.mean, posterior.covariance)
            squares = ((spreads + pairs.products(means)) * context.weights[rows]).astype(self.items.dtype)
            for block, response, weight, _, extra in responses:
                firsts[block.span] += response @ squares[: len(means)].T
                seconds[block.span] += weight @ squares.T
                if extra is not None:
                    excess[:, block.span] += extra @ context.weights[rows]
        loadings, log_noise = self._regressed(now, firsts, pairs.unpacked(seconds.T).T, excess)
        prior = now.prior.refitted(inferred.posterior, context)
        stepped = now._replace(loadings=loadings, log_noise=log_noise).with_prior(prior)
        weighted, mean = context.known * context.weights, inferred.posterior.mean
        center = np.linalg.lstsq(weighted @ context.known.T, weighted @ mean.T)[0].T.astype(float)
        apart = mean - center @ context.known
        total = (apart * context.weights) @ apart.T + inferred.posterior.covariance @ context.weights
        whitening = matrix_power(total / context.size, -0.5)
        return EMStep(self.mapped(stepped, inferred.posterior, whitening, center), inferred)

    def mapped(
        self, now: FactorParameters, posterior: Posterior, matrix: Floats, center: Floats
    ) -> FactorParameters:
        """The same model in the coordinates matrix @ (U - center @ known), which may be fewer."""
        known = self.context.known
        direct, slopes = np.hsplit(now.loadings, [len(known)])
        now = now._replace(loadings=np.hstack([direct + slopes @ center, slopes @ np.linalg.pinv(matrix)]))
        if now.means.size:
            means = matrix @ (posterior.mean - center @ known)
            covariance = np.tensordot(matrix, matrix @ posterior.covariance, 1)
            means, spreads = Pairs(now.loadings.shape[1]).moments(known, means, covariance)
            now = now._replace(means=means.astype(self.items.dtype), spreads=spreads.astype(self.items.dtype))
        return now.with_prior(now.prior.mapped(matrix, center, self.context))

    def row_likelihoods(self, now: FactorParameters, found: FactorInference) -> Floats:
        """Each row's evidence lower bound at the posterior in `found`; exact if all items are Gaussian."""
        evidence, posterior, _ = found
        return now.prior.update(evidence, self.context)[1] + self.misfit(now, evidence, posterior)

    def evidence_at(self, mean: Floats, covariance: Floats) -> Evidence:
        """The proxies' likelihood, expanded around these Gaussians, one for each row."""
        now, known, pairs = self.parameters, self.context.known, Pairs(self.parameters.loadings.shape[1])
        means, spreads = pairs.moments(known, mean, covariance)
        expanded = self.working_responses(now._replace(means=means, spreads=spreads))
        pieces = [_evidence(responses, now.loadings, pairs, known[:, rows]) for rows, responses in expanded]
        return Evidence(*(np.concatenate(parts, axis=-1) for parts in zip(*pieces, strict=True)))

    def misfit(self, now: FactorParameters, evidence: Evidence, posterior: Posterior) -> Floats:
        """Under a posterior, the mean of each row's log-likelihood less that of its expansion."""
        (linear, precision), mean = evidence, posterior.mean
        squares = posterior.covariance + mean * mean[:, None]
        totals = 0.5 * np.einsum("abn,abn->n", precision, squares) - (linear * mean).sum(0)
        for rows, block, values, eta, spread, noise in self.predictions(now, posterior):
            entries = log_likelihood(block.family, values, eta, spread, noise) * block.seen[:, rows]
            totals[rows] += entries.sum(0, dtype=float)
        return totals

    def residuals(self) -> tuple[Singles, Floats]:
        """Items by rows: what the factors leave, at unit variance. Also each item's mean information."""
        residuals = np.empty((len(self.items), self.items.rows), np.float32)
        information = np.full(len(self.items), 1e-9)
        for rows, block, *entries in self.predictions(self.parameters, self.posterior):
            slope, curvature, _, _ = working(block.family, *entries)
            residuals[block.span, rows] = slope * block.seen[:, rows]
            information[block.span] += (curvature * block.seen[:, rows]).sum(1) / self.items.rows
        residuals /= np.sqrt(information, dtype=np.float32)[:, None]
        return residuals, information

    def predictions(
        self, now: FactorParameters, posterior: Posterior | None = None
    ) -> Iterator[tuple[slice, Block, Singles, Singles, Singles, Singles]]:
        """Piece by piece: the rows, the block, its values, the mean and spread of eta, and the noise."""
        pairs = Pairs(now.loadings.shape[1])
        moments = now.means, now.spreads
        if posterior:
            moments = pairs.moments(self.context.known, posterior.mean, posterior.covariance)
        means, spreads, loadings = (part.astype(self.items.dtype) for part in (*moments, now.loadings))
        squares = (pairs.products(now.loadings.T).T * pairs.counts).astype(self.items.dtype)
        noise = _noise(now).astype(self.items.dtype)[:, None]
        for rows in self.items.chunks():
            for block in self.items.blocks:
                if posterior or block.family != "gaussian":
                    spread = np.sqrt(np.maximum(squares[block.span] @ spreads[:, rows], 0))
                    eta = loadings[block.span] @ means[:, rows]
                    yield rows, block, block.values[:, rows], eta, spread, noise[block.span]

    def working_responses(self, now: FactorParameters) -> Iterator[tuple[slice, list[WorkingResponses]]]:
        predictions, precisions = self.predictions(now), 1 / _noise(now)
        for rows in self.items.chunks():
            responses = []
            for block in self.items.blocks:
                seen, span = block.seen[:, rows].astype(self.items.dtype), block.span
                if block.family == "gaussian":
                    responses.append(WorkingResponses(block, block.values[:, rows], seen, precisions[span]))
                    continue
                _, _, values, eta, spread, noise = next(predictions)
                slope, weight, excess, information = working(block.family, values, eta, spread, noise)
                extra = None if excess is None else np.array([excess, information]) * seen
                response = (slope + weight * eta) * seen
                responses.append(WorkingResponses(block, response, weight * seen, np.ones(len(seen)), extra))
            yield rows, responses

    def _regressed(self, now: FactorParameters, firsts: Floats, grams: Floats, excess: Floats) -> State:
        """The M-step of the items: their loadings and log noise. A weak prior keeps a rare or separated item
        finite: a standard deviation of 10 for its intercept and 3 for a loading, or 1.8 if it is Gaussian."""
        ridge = np.diag([0.01] + [0.1] * (firsts.shape[1] - 1))
        loadings, noise = np.empty_like(firsts), _noise(now)
        for block in self.items.blocks:
            span, gaussian = block.span, block.family == "gaussian"
            penalized = grams[span] + ridge * (3 * noise[span, None, None] if gaussian else 1)
            loadings[span] = np.linalg.solve(penalized, firsts[span, :, None])[..., 0]
            if gaussian:
                seen, squares = grams[span, 0, 0], self.sums_of_squares
                left = squares - (loadings[span] * firsts[span]).sum(1)
                # Unbiased, and one pseudo-row keeps an item from passing for the confounder itself.
                noise[span] = (left + 0.1) / np.maximum(seen - len(ridge), 1)
                continue
            moves = loadings[span] - now.loadings[span]
            # A trust region, as the expansion holds only nearby.
            longest = 1.0 if block.family == "count" else 2.0
            lengths = np.linalg.norm(moves, axis=1, keepdims=True)
            loadings[span] = now.loadings[span] + moves / np.maximum(1, lengths / longest)
            if block.family == "count":
                moved = noise[span] + excess[0, span] / (excess[1, span] + 1e-9)
                noise[span] = np.clip(moved, noise[span] / 3, noise[span] * 3)
        return loadings, np.log(np.clip(noise, LEAST_NOISE, 100))

    @cached_property
    def sums_of_squares(self) -> Floats:
        values, weights, chunks = self.items.blocks[0].values, self.context.weights, self.items.chunks()
        return np.sum([np.square(values[:, rows], dtype=float) @ weights[rows] for rows in chunks], 0)


def posterior_of(items: ItemBank, context: Context, parameters: FactorParameters) -> Posterior:
    """The posterior of new rows. Each one's likelihood is expanded afresh until it is so at its posterior."""
    model = Factors(items, context, parameters)
    mean, covariance = np.zeros((model.rank, items.rows)), np.zeros((model.rank, model.rank, items.rows))
    for _ in range(300):
        posterior = parameters.prior.update(model.evidence_at(mean, covariance), context)[0]
        lengths = np.linalg.norm(posterior.mean - mean, axis=0)
        if lengths.max() < 1e-10 or items.families == {"gaussian"}:
            break
        stride = 0.8 / np.maximum(lengths, 1)
        mean += stride * (posterior.mean - mean)
        covariance += stride * (posterior.covariance - covariance)
    return posterior


def _noise(now: FactorParameters) -> Floats:
    return np.exp(np.clip(now.log_noise, np.log(LEAST_NOISE), 5))


def _evidence(responses: list[WorkingResponses], loadings: Floats, pairs: Pairs, known: Floats) -> Evidence:
    linear: Floats = np.zeros(1)
    packed: Floats = np.zeros(1)
    for block, response, weight, scale, _ in responses:
        part = loadings[block.span].T
        linear = linear + (part * scale).astype(weight.dtype) @ response
        packed = packed + (pairs.products(part) * scale).astype(weight.dtype) @ weight
    precision = pairs.unpacked(packed)
    start = len(known)
    return Evidence(linear[start:] - (precision[start:, :start] * known).sum(1), precision[start:, start:])


def _blank(components: int, rank: int, rows: int) -> FactorInference:
    shapes = (rank,), (rank, rank), (components,), (components, rank), (rank, rank), ()
    linear, precision, shares, means, within, totals = (np.empty((*shape, rows)) for shape in shapes)
    return FactorInference(Evidence(linear, precision), Posterior(shares, means, within), totals)
