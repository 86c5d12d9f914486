"""From a study's proxy columns to a model of the confounders, or to the reason why there is none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.errors import listed
from mgraph.estimate.estimators.proxies.choose import Choice, choose
from mgraph.estimate.estimators.proxies.columns import Proxy, ProxyColumn, coded, screen
from mgraph.estimate.estimators.proxies.identify import FEWEST_PROXIES, MOST_RANK, most_rank, unlinked
from mgraph.estimate.estimators.proxies.items import itemize
from mgraph.estimate.estimators.proxies.rows import Arrangement
from mgraph.model.adjustment import Adjustment
from mgraph.model.estimate import Reading
from mgraph.model.nodes import spell, spell_all
from mgraph.model.spec import Family, Spec

if TYPE_CHECKING:
    from mgraph.estimate.estimators.proxies.completion import Completion

FEWEST_ROWS = 30  # three proxies have nine parameters; this is about three rows for each
PLAIN_OVERFLOW = 0.002  # in log-likelihood a row; less is more likely a slight misfit than a confounder


class Measurement:
    """The usable proxies of an adjustment's hidden variables. The models are fitted when first asked for."""

    def __init__(self, adjustment: Adjustment, dataset: Dataset, rows: Arrangement, seed: int) -> None:
        self._adjustment, self._context, self._seed = adjustment, rows.cohort.context, seed
        blocks = [block for block in dataset.spec.proxies if block.hidden in adjustment.hidden]
        owned: dict[str, set[str]] = {block.hidden: set() for block in blocks}
        families: dict[str, Family | None] = {}
        for block in blocks:
            for name in chain(
                *(dataset.matches(node) for node in block.columns if node in adjustment.proxies)
            ):
                owned[block.hidden].add(name)
                families[name] = block.family or families.get(name)
        self.names = list(families)
        matrix = dataset.matrix(self.names)
        sources = [_source(each, families[each.name], dataset.spec) for each in dataset.readings(self.names)]
        kept = slice(None) if rows.kept.all() else rows.kept
        self.proxies, self.unused = screen(matrix, sources, kept)
        self.codes = coded(matrix, self.proxies, kept)
        self.blank = int(np.isnan(self.codes).all(0).sum())
        self._ranks = {block.hidden: block.rank for block in blocks if block.rank}
        self._members = {
            hidden: [index for index, proxy in enumerate(self.proxies) if proxy.name in names]
            for hidden, names in owned.items()
        }
        self._refuse_the_unidentified()

    @property
    def stated_rank(self) -> int | None:
        return sum(self._ranks.values()) if len(self._ranks) == len(self._members) else None

    @cached_property
    def choice(self) -> Choice:
        """Several hidden variables share one model, with at least the dimensions that each needs alone."""
        least = 0
        if len(self._members) > 1 and self.stated_rank is None:
            for hidden, members in self._members.items():
                least += self._ranks.get(hidden) or self._chosen([hidden], members, None, 0).model.rank
        return self._chosen(list(self._members), range(len(self.proxies)), self.stated_rank, least)

    @cached_property
    def completion(self) -> Completion:
        from mgraph.estimate.estimators.proxies.completion import complete

        return complete(self.codes, self.proxies, self.stated_rank, self._limit(self.proxies), self._seed)

    def _chosen(self, hidden: list[str], members: Sequence[int], rank: int | None, least: int) -> Choice:
        proxies = [self.proxies[index] for index in members]
        items = itemize([self.codes[index] for index in members], proxies)
        choice = choose(items, proxies, self._context, self._seed, rank, least)
        if not choice.model.rank:
            raise self._adjustment.refusal(
                f"the proxies of {spell_all(hidden)} have no more in common than chance gives, so they "
                "measure nothing"
            )
        if choice.overflow > PLAIN_OVERFLOW:
            raise self._adjustment.refusal(
                f"the {len(proxies)} proxies of {spell_all(hidden)} vary in more ways than they can "
                f"measure in {len(self.codes[0]):,} rows. Add proxies, or leave out any that the treatment "
                "affects or that share their errors; if the rank is known, state it, as in `rank 1`"
            )
        return choice

    def _limit(self, proxies: Sequence[Proxy]) -> int:
        return most_rank(proxies, self._context.size)

    def _refuse_the_unidentified(self) -> None:
        refusal = self._adjustment.refusal
        aside = listed([f"{spell(name)}: {reason}" for name, reason in self.unused.items()])
        for hidden, members in self._members.items():
            if len(members) < FEWEST_PROXIES:
                raise refusal(
                    f"it takes {FEWEST_PROXIES} proxies to tell {spell(hidden)} from their noise, and the "
                    f"data have {len(members)} that can be used" + (aside and f" ({aside})")
                )
            limit = self._limit([self.proxies[index] for index in members])
            if self._ranks.get(hidden, 0) > limit:
                raise refusal(
                    f"{spell(hidden)} has the rank {self._ranks[hidden]}, and {len(members)} proxies in "
                    f"{self.codes.shape[1]:,} rows can identify {limit} at most"
                )
        if (self.stated_rank or 0) > self._limit(self.proxies):
            raise refusal(
                f"the ranks add up to more than these rows can identify, or than the limit of {MOST_RANK}"
            )
        if (measured := self.codes.shape[1] - self.blank) < FEWEST_ROWS:
            raise refusal(f"{measured} rows have a proxy, and a factor model needs {FEWEST_ROWS}")
        if cause := unlinked(self.codes, self.proxies):
            raise refusal(cause)


def _source(reading: Reading, family: Family | None, spec: Spec) -> ProxyColumn:
    """The family in the `proxies` statement, or else the one that `categorical` or `continuous` implies."""
    name, text = reading.name, any(isinstance(level, str) for level in reading.levels)
    if family == "ordinal" and text and name not in spec.levels:
        raise DataError(
            f"The proxy {spell(name)} is declared ordinal, but its labels have no order. "
            f'List them in order, as in `categorical {spell(name)}: "low", "high"`.'
        )
    if family is None and (name in spec.levels or name in spec.kinds):
        family = "gaussian" if spec.kinds.get(name) == "continuous" else "categorical"
    return ProxyColumn(name, family, text)
