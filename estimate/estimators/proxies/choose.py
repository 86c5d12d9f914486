"""Chooses between factors and latent classes, and how many, with no grid.

The spectrum of the items gives a first size, and the search moves from there one step at a time while AIC
improves. For a factor, AIC's threshold is close to the edge of the noise spectrum, so it keeps every factor
that can be told from noise: one too few is far worse than one too many.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from mgraph.estimate.arrays import Indices
from mgraph.estimate.estimators.proxies.classes import Answers, Classes
from mgraph.estimate.estimators.proxies.columns import Proxy
from mgraph.estimate.estimators.proxies.factors import Factors
from mgraph.estimate.estimators.proxies.identify import most_classes, most_factors
from mgraph.estimate.estimators.proxies.items import ItemBank
from mgraph.estimate.estimators.proxies.posterior import Context
from mgraph.estimate.estimators.proxies.resize import Spectrum, grown, merged, shrunk, split

Latent: TypeAlias = Factors | Classes
M = TypeVar("M", Factors, Classes)
Resize: TypeAlias = Callable[[M], M]

MARGIN = 4.0  # of log-likelihood, by which a larger model must win: an Akaike weight of 98%
SLACK = 0.002  # a row, by which the factors' variational bound may fall short of their likelihood


class Choice(NamedTuple):
    model: Latent
    rivals: tuple[Latent, ...]  # a size down, a size up, and the other kind of model if it came close
    owners: Indices  # the proxy that each item comes from
    full: bool = False  # the proxies can identify no larger model
    overflow: float = 0  # the gain per row from such a model, if it does gain
    wanting: bool = False  # a larger model would beat the one of the stated rank


def choose(
    items: ItemBank,
    proxies: Sequence[Proxy],
    context: Context,
    seed: int,
    rank: int | None = None,
    least: int = 0,
) -> Choice:
    """The best model of the given rank, or else of `least` or more. K classes have rank K - 1."""
    discrete = items.families == {"binary"} and len(context.known) == 1
    factor_limit = most_factors(proxies, context.size)
    class_limit = most_classes(proxies, context.size) - 1 if discrete else 0
    spectrum = Spectrum(items, context, max(factor_limit, class_limit))
    first = rank or max(spectrum.plain_rank, least)

    starts: list[Latent] = []
    if (rank or 0) <= factor_limit or not discrete:
        starts.append(spectrum.factors(min(first, factor_limit)))
    if discrete and (rank or 0) <= class_limit:
        answers, rng = Answers.of(items), np.random.default_rng(seed)
        count = 1 + min(first, class_limit)
        tries = 2 if any(proxy.width > 1 for proxy in proxies) else 1
        tried = [spectrum.classes(answers, count, rng).fitted(0.3, 20) for _ in range(tries)]
        starts.append(max(tried, key=aic_score))
    if len(starts) > 1:
        # The kind of model that is true comes close at the first try, so one that falls short by a twentieth
        # of all that can be explained is dropped, for speed.
        starts[0] = starts[0].fitted(0.3, 6)
        best = max(map(aic_score, starts))
        reach = 0.05 * (best - aic_score(spectrum.empty)) + 5 * MARGIN
        starts = [start for start in starts if aic_score(start) > best - reach]
    # K classes show as K - 1 components. Many more classes than that only mimic a continuous confounder.
    class_limit = min(class_limit, 2 * first + 4)
    choices = [
        _climb(start, grown, shrunk, range(least, factor_limit + 1), rank is not None, items.owners)
        if isinstance(start, Factors)
        else _climb(start, split, merged, range(least, class_limit + 1), rank is not None, items.owners)
        for start in starts
    ]
    if len(choices) == 1:
        return choices[0]
    by_factors, by_classes = choices
    nominal = any(proxy.family == "categorical" for proxy in proxies)
    handicap = -MARGIN if nominal else MARGIN + SLACK * context.size
    lead = aic_score(by_classes.model) - aic_score(by_factors.model) - handicap
    chosen, other = (by_classes, by_factors) if lead > 0 else (by_factors, by_classes)
    close = abs(lead) < MARGIN + abs(handicap)
    return chosen._replace(rivals=(*chosen.rivals, other.model)) if close else chosen


def aic_score(model: Latent) -> float:
    """Half of AIC, negated, so that more is better."""
    return model.log_likelihood - model.degrees


def _climb(start: M, up: Resize[M], down: Resize[M], ranks: range, fixed: bool, owners: Indices) -> Choice:
    """Moves from the start one size at a time, unless the rank is `fixed`.

    The model is fitted to a fiftieth of a standard error, and its rivals only to a tenth.
    """
    limit = ranks.stop - 1

    def tried(model: M) -> M:
        return model.fitted(0.1, 15)

    def better(larger: M, smaller: M) -> bool:
        return aic_score(larger) > aic_score(smaller) + MARGIN

    model = start.fitted(0.02, 60)
    below, above = None, tried(up(model))
    while not fixed and better(above, model) and above.rank <= limit:
        below, model = model, above.fitted(0.02, 60)
        above = tried(up(model))
    while below is None:
        below = tried(down(model))
        if not fixed and below.rank in ranks and not better(model, below):
            above, model, below = model, below.fitted(0.02, 60), None
            if not model.rank:
                return Choice(model, (), owners)
    if not model.converged:
        model = model.fitted(0.02, 200)
    rivals = tuple(rival for rival in (below, above) if 0 < rival.rank <= limit)
    gain = (aic_score(above) - aic_score(model)) / model.context.size * better(above, model)
    return Choice(model, rivals, owners, model.rank == limit, 0 if fixed else gain, fixed and gain > 0)
