"""The exponential-family losses of Kallus, Mao and Udell: minus the log-likelihood of an entry.

Each loss serves a block of like columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from mgraph.estimate.arrays import Floats, Mask, Singles
from mgraph.estimate.estimators.proxies.columns import Proxy
from mgraph.estimate.models.scoring import softplus


class Evaluated(NamedTuple):
    """A loss and its gradient, over the entries that a mask keeps."""

    total: float
    slope: Singles  # in each natural parameter
    own: Floats | float = 0.0  # in the loss's own parameters


class Loss:
    """Squared error. `intercepts`, `own` and `curvature` describe the fit with no factor."""

    def __init__(self, columns: list[int], codes: Singles, levels: int) -> None:
        self.columns, self.levels = columns, levels
        self.values = np.nan_to_num(codes[columns], copy=False)
        self._seen = np.array([np.count_nonzero(~np.isnan(codes[column])) for column in columns])
        self.own: Floats = np.zeros(0)
        self.intercepts, self.curvature = self._start(codes)

    def __call__(self, eta: Singles, own: Floats, rows: slice, mask: Mask) -> Evaluated:
        slope = (eta - self.values[:, rows]) * mask
        return Evaluated(0.5 * float(np.vdot(slope, slope)), slope)

    def _start(self, codes: Singles) -> tuple[Floats, Floats]:
        return np.zeros(len(self.columns)), np.ones(len(self.columns))

    def _means(self) -> Floats:
        return (self.values.sum(1, dtype=float) + 0.5) / (self._seen + 1)

    def _shares(self, codes: Singles) -> Floats:
        """Columns by levels: the share of each level, with half a row added to it."""
        counts = np.array([(codes[self.columns] == level).sum(1) + 0.5 for level in range(self.levels)]).T
        return counts / counts.sum(1, keepdims=True)


class Bernoulli(Loss):
    def __call__(self, eta: Singles, own: Floats, rows: slice, mask: Mask) -> Evaluated:
        values = self.values[:, rows]
        slope = (0.5 * np.tanh(0.5 * eta) + 0.5 - values) * mask
        return Evaluated(_total(softplus(eta) - values * eta, mask), slope)

    def _start(self, codes: Singles) -> tuple[Floats, Floats]:
        return logit(self._means()), self._means() * (1 - self._means())


class Poisson(Loss):
    def __call__(self, eta: Singles, own: Floats, rows: slice, mask: Mask) -> Evaluated:
        # Past any count the loss goes on as a line, so that a wild trial step cannot overflow.
        values, capped = self.values[:, rows], np.minimum(eta, 20)
        mean = np.exp(capped)
        deviance = mean * (1 + eta - capped) - values * (1 + eta - np.log(np.maximum(values, 1)))
        return Evaluated(_total(deviance, mask), (mean - values) * mask)

    def _start(self, codes: Singles) -> tuple[Floats, Floats]:
        return np.log(self._means()), self._means()


class Multinomial(Loss):
    """One natural parameter for each level."""

    def __call__(self, eta: Singles, own: Floats, rows: slice, mask: Mask) -> Evaluated:
        scores = eta.reshape(len(self.columns), self.levels, -1)
        scores = scores - scores.max(1, keepdims=True)
        chosen = self.values[:, None, rows] == np.arange(self.levels, dtype=np.float32)[:, None]
        chances = np.exp(scores)
        totals = chances.sum(1, keepdims=True)
        slope = ((chances / totals - chosen) * mask[:, None]).reshape(eta.shape)
        return Evaluated(_total(np.log(totals[:, 0]) - (scores * chosen).sum(1), mask), slope)

    def _start(self, codes: Singles) -> tuple[Floats, Floats]:
        shares = self._shares(codes).ravel()
        return np.log(shares), shares * (1 - shares)


class Ordinal(Loss):
    """Proportional odds. The first threshold is 0, and `own` holds the logs of the steps to the others."""

    def __call__(self, eta: Singles, own: Floats, rows: slice, mask: Mask) -> Evaluated:
        steps = np.exp(np.clip(own, -12, 5)).reshape(len(self.columns), self.levels - 2)
        cuts = np.pad(steps.cumsum(1), [(0, 0), (1, 0)])
        cuts = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-1e3, 1e3))
        places = self.values[:, rows].astype(np.intp) + (self.levels + 1) * np.arange(len(cuts))[:, None]
        flat = cuts.astype(np.float32).ravel()
        below, above = flat[places] - eta, flat[places + 1] - eta
        # P = expit(above) expit(-below) (1 - exp(below - above)), which keeps its precision in both tails.
        gaps = np.append(np.minimum(np.diff(cuts), 50), np.ones((len(cuts), 1)), axis=1).ravel()
        counts = np.bincount(places.ravel(), mask.ravel(), cuts.size)
        total = _total(softplus(-above) + softplus(below), mask) - counts @ np.log(-np.expm1(-gaps))
        down, up = expit(below) * mask, expit(-above) * mask
        widening = counts / np.expm1(gaps)
        by_cut = np.bincount(places.ravel(), down.ravel(), cuts.size) + widening
        by_cut[1:] -= (np.bincount(places.ravel(), up.ravel(), cuts.size) + widening)[:-1]
        later = by_cut.reshape(cuts.shape)[:, -2:1:-1].cumsum(1)[:, ::-1]
        return Evaluated(total, up - down, (later * steps).ravel())

    def _start(self, codes: Singles) -> tuple[Floats, Floats]:
        shares = self._shares(codes)
        cuts = logit(shares.cumsum(1)[:, :-1])
        self.own = np.log(np.diff(cuts)).ravel()
        return -cuts[:, 0], (1 - (shares**3).sum(1)) / 3


LOSSES = {
    "gaussian": Loss,
    "binary": Bernoulli,
    "count": Poisson,
    "categorical": Multinomial,
    "ordinal": Ordinal,
}


def losses_of(codes: Singles, proxies: Sequence[Proxy]) -> list[Loss]:
    """One loss for each family and number of levels."""
    alike: dict[tuple[str, int], list[int]] = {}
    for index, proxy in enumerate(proxies):
        alike.setdefault((proxy.family, proxy.width + 1), []).append(index)
    return [LOSSES[family](columns, codes, levels) for (family, levels), columns in alike.items()]


def _total(entries: NDArray[Any], mask: Mask) -> float:
    return float((entries * mask).sum())
