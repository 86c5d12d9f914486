"""Proxies as items: measurements that each have one natural parameter, eta.

A column with several levels becomes a chain of yes-or-no items ("is it this level, given that it is none of
those before?"), which is exact for latent classes and lets every step have loadings of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mgraph.estimate.arrays import Indices, Mask, Singles
from mgraph.estimate.estimators.proxies.columns import Proxy
from mgraph.estimate.models.scoring import softplus

# Gauss-Hermite quadrature on three points.
NODES = ((0.0, 2 / 3), (3**0.5, 1 / 6), (-(3**0.5), 1 / 6))
CHUNK = 2**16  # entries worked on at once, so that they stay in the cache


class Working(NamedTuple):
    """The slope and the negated curvature of each entry's log-likelihood, averaged over eta."""

    slope: Singles
    curvature: Singles
    excess: Singles | None = None  # counts only: the score for the overdispersion, and its information
    information: Singles | None = None


@dataclass(frozen=True)
class Block:
    """The items of one family. `values` is 0 where `seen` is False."""

    family: str
    span: slice  # its place among all items
    values: Singles
    seen: Mask


@dataclass(frozen=True)
class ItemBank:
    blocks: tuple[Block, ...]
    owners: Indices  # the proxy that each item comes from
    rows: int

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def families(self) -> set[str]:
        return {block.family for block in self.blocks}

    @property
    def dtype(self) -> np.dtype:
        return self.blocks[0].values.dtype

    def chunks(self) -> Iterator[slice]:
        size = max(CHUNK // len(self), 256)
        return (slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size))


def itemize(codes: Sequence[Singles] | Singles, proxies: Sequence[Proxy]) -> ItemBank:
    blocks, owners = [], list[int]()
    for family in ("gaussian", "binary", "count"):
        members = [
            (index, step)
            for index, proxy in enumerate(proxies)
            if family == (proxy.family if proxy.levels is None else "binary")
            for step in range(proxy.width)
        ]
        if not members:
            continue
        values = np.empty((len(members), len(codes[0])), codes[0].dtype)
        seen = np.empty(values.shape, bool)
        for item, (index, step) in enumerate(members):
            code = codes[index]
            seen[item] = code >= step if family == "binary" else ~np.isnan(code)
            values[item] = code > step if family == "binary" else np.where(seen[item], code, 0)
        blocks.append(Block(family, slice(len(owners), len(owners) + len(members)), values, seen))
        owners += [index for index, _ in members]
    return ItemBank(tuple(blocks), np.array(owners), len(codes[0]))


def working(family: str, values: Singles, eta: Singles, spread: Singles, noise: Singles) -> Working:
    """The expansion at eta ~ N(eta, spread^2). `noise` is a column of variances, or of overdispersions."""
    if family == "gaussian":
        return Working((values - eta) / noise, np.broadcast_to(1 / noise, eta.shape))
    if family == "binary":
        half, reach = 0.5 * eta, NODES[1][0] / 2 * spread
        middle, above, below = np.tanh(half), np.tanh(half + reach), np.tanh(half - reach)
        mean = (4 * middle + above + below) * (1 / 12) + 0.5
        square = 4 * middle * middle + above * above + below * below
        return Working(values - mean, 0.25 + 1e-7 - square * (1 / 24))
    sums = np.zeros((4, *eta.shape), eta.dtype)
    for node, weight in NODES:
        mean = np.exp(np.minimum(eta + node * spread, 16))
        damping = 1 / (1 + noise * mean)
        error, damped = (values - mean) * damping, mean * damping
        sums[0] += weight * error
        sums[1] += weight * damped * np.maximum((1 + noise * values) * damping, 0.5)
        sums[2] += weight * (error * error - damped)
        sums[3] += weight * damped * damped
    # Far from its count, an entry's own curvature would send Newton's step past any sense.
    sums[1] = np.maximum(sums[1], np.abs(sums[0]) - 3 * np.sqrt(sums[1]) - 3)
    return Working(*sums)


def log_likelihood(family: str, values: Singles, eta: Singles, spread: Singles, noise: Singles) -> Singles:
    """Each entry's log-likelihood, averaged over N(eta, spread^2), less the terms that hold no parameter."""
    if family == "gaussian":
        return -0.5 * (((values - eta) ** 2 + spread**2) / noise + np.log(noise))
    if family == "binary":
        return values * eta - _mean_softplus(eta, spread)
    # The negative binomial, in double precision: its terms are large and nearly cancel.
    size, counts = 1 / noise.astype(float), values.astype(float)
    odds = eta - np.log(size)
    ways = gammaln(counts + size) - gammaln(size) - gammaln(counts + 1)
    return (ways + counts * odds - (counts + size) * _mean_softplus(odds, spread)).astype(np.float32)


def _mean_softplus(eta: Singles, spread: Singles) -> Singles:
    return sum((weight * softplus(eta + node * spread) for node, weight in NODES), np.zeros_like(eta))
