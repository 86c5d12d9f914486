"""Exponential-family matrix completion, the method of Kallus, Mao and Udell (2018).

Over the observed entries, minimize

    sum of loss(X_ij, intercept_j + U_i . V_j)  +  (penalty / 2) (|U|^2 + |V|^2),

which at a large enough rank is the nuclear-norm problem. The rank and the penalty come from 5-fold
cross-validation over entries, and the left singular vectors of U V' stand in for the confounder.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import subspace_angles
from scipy.optimize import minimize

from mgraph.estimate.arrays import Floats, Mask, Singles
from mgraph.estimate.estimators.proxies.columns import Proxy
from mgraph.estimate.estimators.proxies.items import CHUNK
from mgraph.estimate.estimators.proxies.losses import Evaluated, losses_of
from mgraph.estimate.estimators.proxies.resize import leading
from mgraph.progress import progress

FOLDS = 5  # as in the paper
PENALTIES = (0.6, 0.2, 0.06)  # as shares of the largest singular value of pure noise


class Factorization(NamedTuple):
    left: Floats  # rank by rows
    right: Floats  # natural parameters by rank
    intercepts: Floats
    own: Floats  # the thresholds of ordinal columns

    def balanced(self) -> Factorization:
        """The same product as a singular value decomposition, each side holding the root of the values."""
        center = self.left.mean(1)
        (rows, first), (columns, second) = np.linalg.qr(self.left.T - center), np.linalg.qr(self.right)
        outer, values, inner = np.linalg.svd(second @ first.T, full_matrices=False)
        roots = np.sqrt(values)
        intercepts = self.intercepts + self.right @ center
        return Factorization(roots[:, None] * inner @ rows.T, columns @ outer * roots, intercepts, self.own)


class Completion(NamedTuple):
    factorization: Factorization
    penalty: float
    held_out: dict[tuple[int, float], float]  # the mean loss at each rank and penalty tried

    @property
    def rank(self) -> int:
        return len(self.factorization.left)

    @property
    def scales(self) -> Floats:
        """What makes each left factor a singular vector, of mean square 1."""
        return 1 / (self.factorization.left.std(1, keepdims=True) + 1e-30)

    @property
    def vectors(self) -> Floats:
        return self.factorization.left * self.scales


class Objective:
    """The penalized loss of one matrix, over the entries that a mask keeps."""

    def __init__(self, codes: Singles, proxies: Sequence[Proxy]) -> None:
        self.losses, self.rows = losses_of(codes, proxies), codes.shape[1]
        self.seen = ~np.isnan(codes)[[column for loss in self.losses for column in loss.columns]]
        self._columns, self._naturals, self._owns = (
            _spans([len(getattr(loss, part)) for loss in self.losses])
            for part in ("columns", "intercepts", "own")
        )
        widths = [len(loss.intercepts) // len(loss.columns) for loss in self.losses for _ in loss.columns]
        self._curvature = self._joined("curvature") * np.repeat(self.seen.mean(1), widths) + 1e-6

    @property
    def noise(self) -> float:
        """About the largest singular value of the slopes, were there no factor to find."""
        return float(np.sqrt(self._curvature.mean() * self.rows) + np.sqrt(self._curvature.sum()))

    def empty(self) -> Factorization:
        intercepts, own = self._joined("intercepts"), self._joined("own")
        return Factorization(np.zeros((0, self.rows)), np.zeros((len(intercepts), 0)), intercepts, own)

    def loss(self, fit: Factorization, mask: Mask) -> float:
        return sum(found.total for _, _, found in self._pieces(fit, mask))

    def grown(self, fit: Factorization, mask: Mask, extra: int) -> Factorization:
        """The fit with more factors, by a Newton step along the gradient's leading singular vectors."""
        slopes = np.empty((len(fit.intercepts), self.rows), np.float32)
        for rows, block, found in self._pieces(fit, mask):
            slopes[self._naturals[block], rows] = found.slope
        spread = np.sqrt(self._curvature)[:, None]
        slopes /= spread
        vectors = leading(slopes, extra, passes=2)[1]
        left, right = -(vectors.T.astype(np.float32) @ slopes), vectors / spread
        left /= np.maximum(1, np.abs(left).max(1, keepdims=True) * np.abs(right).max(0)[:, None] / 5)
        return fit._replace(left=np.vstack([fit.left, left]), right=np.hstack([fit.right, right])).balanced()

    def minimized(
        self, start: Factorization, mask: Mask, penalty: float, tolerance: float, rows_only: bool = False
    ) -> Factorization:
        """By L-BFGS, in units that make the curvature near 1, until a step gains under `tolerance` a row."""
        left, right = start.left, start.right
        by_row = (self._curvature @ right**2 + penalty)[:, None] * np.ones_like(left)
        by_column = self._curvature[:, None] * (left**2).sum(1) + penalty
        curvatures = by_row, by_column, self._curvature * self.rows, np.full(len(start.own), 0.2 * self.rows)
        free = 1 if rows_only else len(curvatures)
        units = np.concatenate([part.ravel() ** -0.5 for part in curvatures[:free]])
        spans = _spans([part.size for part in start[:free]])

        def unpacked(point: Floats) -> Factorization:
            moves = point * units
            moved = [part + moves[span].reshape(part.shape) for part, span in zip(start, spans, strict=False)]
            return Factorization(*moved, *start[free:])

        def evaluated(point: Floats) -> tuple[float, Floats]:
            total, gradient = self._gradient(unpacked(point), mask, penalty)
            totals.append(total)
            return total, np.concatenate([part.ravel() for part in gradient[:free]]) * units

        def check(intermediate_result: object) -> None:
            reached.append(totals[-1])
            if len(reached) > 2 and reached[-2] - reached[-1] < tolerance * self.rows:
                raise StopIteration

        totals, reached = list[float](), list[float]()
        options = {"maxiter": 300, "maxcor": 5, "ftol": 0, "gtol": 0}
        origin = np.zeros(len(units))
        found = minimize(evaluated, origin, jac=True, method="L-BFGS-B", callback=check, options=options)
        return unpacked(found.x) if rows_only else unpacked(found.x).balanced()

    def _gradient(self, fit: Factorization, mask: Mask, penalty: float) -> tuple[float, Factorization]:
        total = penalty / 2 * float((fit.left**2).sum() + (fit.right**2).sum())
        slopes = Factorization(penalty * fit.left, penalty * fit.right, 0 * fit.intercepts, 0 * fit.own)
        left, right = _with_ones(fit.left), fit.right.astype(np.float32)
        for rows, block, found in self._pieces(fit, mask):
            span, by_column = self._naturals[block], found.slope @ left[:, rows].T
            total += found.total
            slopes.left[:, rows] += right[span].T @ found.slope
            slopes.right[span] += by_column[:, 1:]
            slopes.intercepts[span] += by_column[:, 0]
            slopes.own[self._owns[block]] += found.own
        return total, slopes

    def _pieces(self, fit: Factorization, mask: Mask) -> Iterator[tuple[slice, int, Evaluated]]:
        left, right = _with_ones(fit.left), np.column_stack([fit.intercepts, fit.right]).astype(np.float32)
        size = max(2 * CHUNK // len(right), 256)
        for rows in (slice(start, start + size) for start in range(0, self.rows, size)):
            for block, loss in enumerate(self.losses):
                eta, kept = right[self._naturals[block]] @ left[:, rows], mask[self._columns[block], rows]
                yield rows, block, loss(eta, fit.own[self._owns[block]], rows, kept)

    def _joined(self, part: str) -> Floats:
        return np.concatenate([getattr(loss, part) for loss in self.losses])


def complete(codes: Singles, proxies: Sequence[Proxy], rank: int | None, most: int, seed: int) -> Completion:
    """The factorization whose rank and penalty predict held-out entries best. Ranks rise until two fail."""
    objective = Objective(codes, proxies)
    folds = np.random.default_rng(seed).integers(FOLDS, size=objective.seen.shape, dtype=np.int8)
    penalties = [share * objective.noise for share in PENALTIES]
    fits, held_out = [objective.empty()] * FOLDS, dict[tuple[int, float], float]()
    size = misses = 0
    with progress("Cross-validating the factorization"):
        while size < (rank or most) and misses < 2:
            extra = rank or min(1 + size // 8, most - size)
            size += extra
            losses = np.zeros(len(penalties))
            for fold in range(FOLDS):
                testing = objective.seen & (folds == fold)
                training = objective.seen & ~testing
                fit = objective.grown(fits[fold], training, extra)
                for place in reversed(range(len(penalties))):
                    fit = objective.minimized(fit, training, penalties[place], 2e-3)
                    losses[place] += objective.loss(fit, testing) / objective.seen.sum()
                    fits[fold] = fit if place == len(penalties) - 1 else fits[fold]
            misses = 0 if losses.min() < min(held_out.values(), default=np.inf) else misses + 1
            held_out |= zip(product([size], penalties), losses.tolist(), strict=True)
        size, penalty = min(held_out, key=held_out.__getitem__)
        start = objective.grown(objective.empty(), objective.seen, size)
        return Completion(objective.minimized(start, objective.seen, penalty, 1e-5), penalty, held_out)


def project(completion: Completion, codes: Singles, proxies: Sequence[Proxy]) -> Floats:
    """The singular vectors' values for other rows, with the columns' side held fixed."""
    objective = Objective(codes, proxies)
    start = completion.factorization._replace(left=np.zeros((completion.rank, objective.rows)))
    fit = objective.minimized(start, objective.seen, completion.penalty, 0, rows_only=True)
    return fit.left * completion.scales


def principal_angle(first: ArrayLike, second: ArrayLike) -> float:
    """The sine of the largest angle between two column spaces: 0 if one holds the other, 1 at worst."""
    return float(np.sin(subspace_angles(first, second).max()))


def _with_ones(left: Floats) -> Singles:
    return np.vstack([np.ones(left.shape[1]), left], dtype=np.float32)


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(np.cumsum([0, *sizes]))]
