"""How much a set of proxies can identify, judged from their number and their gaps alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mgraph.estimate.arrays import Singles
from mgraph.estimate.estimators.proxies.columns import Proxy
from mgraph.model.nodes import spell

FEWEST_PROXIES = 3  # two have one correlation, which cannot give their two loadings
MOST_RANK = 40
ROWS_PER_DIMENSION = 10  # the outcome's regression has a slope on each dimension in each arm


def most_factors(proxies: Sequence[Proxy], rows: float) -> int:
    """The largest rank that leaves the proxies' correlations something to test (Ledermann's bound).

    Three proxies of one factor leave nothing, and are allowed all the same.
    """
    widths = [proxy.width if proxy.family == "categorical" else 1 for proxy in proxies]
    total = sum(widths)
    correlations = (total**2 - sum(width**2 for width in widths)) / 2
    rank = 1
    while rank < _cap(rows) and (rank + 1) * (total - rank / 2) < correlations and 2 * rank < total:
        rank += 1
    return rank


def most_classes(proxies: Sequence[Proxy], rows: float) -> int:
    """The largest K with Kruskal's condition, once the proxies are dealt into three groups."""
    levels = [1.0, 1.0, 1.0]
    for width in sorted((proxy.width for proxy in proxies), reverse=True):
        levels[int(np.argmin(levels))] *= width + 1
    counts = range(2, _cap(rows) + 2)
    return max((count for count in counts if np.minimum(levels, count).sum() >= 2 * count + 2), default=2)


def most_rank(proxies: Sequence[Proxy], rows: float) -> int:
    """The largest rank of factors or, if all the proxies have levels, of latent classes."""
    discrete = all(proxy.levels is not None for proxy in proxies)
    return max(most_factors(proxies, rows), discrete * (most_classes(proxies, rows) - 1))


def unlinked(codes: Singles, proxies: Sequence[Proxy]) -> str | None:
    """What is wrong, if no chain of rows links some proxy with the first."""
    seen = ~np.isnan(codes)
    linked, rows = np.zeros(len(seen), bool), seen[0]
    while (new := ~linked & (seen & rows).any(1)).any():
        linked |= new
        rows = seen[new].any(0)
    if linked.all():
        return None
    first, other = proxies[0].name, proxies[int(linked.argmin())].name
    return (
        f"{spell(first)} and {spell(other)} are never observed together, nor "
        "linked by other proxies that are, so nothing puts them on one scale. Leave out one set of them, or "
        "take each set's rows apart"
    )


def _cap(rows: float) -> int:
    return max(1, min(MOST_RANK, int(rows) // ROWS_PER_DIMENSION))
