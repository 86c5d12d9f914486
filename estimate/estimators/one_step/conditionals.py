"""Conditional means and probabilities, as predictions of regressions."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product as crossing

from mgraph.estimate.data.sample import Sample
from mgraph.estimate.estimators.one_step.densities import Density, held_indicators, ordered
from mgraph.estimate.estimators.one_step.functions import (
    ONE,
    Argument,
    Arguments,
    Donor,
    Equals,
    Function,
    Level,
    Nuisance,
    Numeric,
    Own,
    Power,
    Prediction,
    Renaming,
    Sum,
    Switch,
    Variate,
    complement,
    product,
    substitute,
)
from mgraph.model.nodes import Binned, Indicator, Node

MAX_CASES = 64  # combinations of levels that are written out one by one


class Conditionals:
    """Builds the regressions for conditional means. None pools across the levels of the nodes `apart`."""

    def __init__(self, sample: Sample, apart: Collection[Node]) -> None:
        self.sample, self.apart = sample, apart

    def average(self, function: Function, of: Arguments, given: Arguments, rest: Arguments) -> Function:
        """The function's mean over `of` given `given`, with the `rest` of its variables held still."""
        if rest and self.cases(rest) <= MAX_CASES:
            first, *others = ordered(rest)
            cases = [substitute(function, {first: level}) for level in self.levels(first)]
            return Switch(first, tuple(self.average(case, of, given, others) for case in cases))
        # A value borrowed from a random row is independent of this one, so to condition on it holds it still.
        nodes = [argument.node for argument in ordered(rest)]
        donors: Renaming = {
            argument: Donor(argument.node, tuple(nodes), nodes[:place].count(argument.node))
            for place, argument in enumerate(ordered(rest))
        }
        own: Renaming = {each: Own(each.node) for each in (*of, *given) if isinstance(each, Variate)}
        events = [each for each in ordered(of) if isinstance(each, Level)]
        happened = (Equals(Own(event.node), event.place) for event in events)
        target = product([substitute(function, {**own, **donors}), *happened])
        summed = (Own(each.node) for each in ordered(of) if each in own and self.categorical(each))
        return self.predict(target, given, donors, covers=(*events, *summed))

    def probability(self, density: Density) -> Function:
        """A distribution of categorical variables, as a function of them."""
        if bound := next((each for each in ordered(density.of) if isinstance(each, Variate)), None):
            cases = [replace(density, of=density.of - {bound} | {level}) for level in self.levels(bound)]
            return Switch(bound, tuple(map(self.probability, cases)))
        events = [argument for argument in ordered(density.of) if isinstance(argument, Level)]
        first = events[0]
        if len(events) > 1 and density.given - held_indicators(density.given):
            first = events[-1]  # an indicator, if there is one, as its variable is seen only where it is 0
            links = (frozenset([first]), density.given), (density.of - {first}, density.given | {first})
            return product(self.probability(Density(*link, density.power)) for link in links)
        covers: tuple[Own | Level, ...] = tuple(e for e in events if not isinstance(e.node, Indicator))
        if len(events) == 1 and covers and len(self.levels(first)) == 2:  # both levels share a model
            covers = (Own(first.node),)
            if first.place == 0 and density.power > 0:
                return complement(self.predict(Equals(Own(first.node), 1), density.given, covers=covers))
        target = product(Equals(Own(event.node), event.place) for event in events)
        share = self.predict(target, density.given, covers=covers, propensity=density.power < 0)
        return share if density.power > 0 else Power(share, -1)

    def predict(
        self,
        target: Function,
        given: Arguments,
        donors: Mapping[Argument, Argument] = {},
        covers: tuple[Own | Level, ...] = (),
        propensity: bool = False,
    ) -> Prediction:
        """The target's regression, at the given values. It pools over levels if it needs a model anyway."""
        nodes = {argument.node for argument in given}
        given = [s for s in ordered(given) if not (isinstance(s.node, Binned) and s.node.of in nodes)]
        levels = [each for each in given if isinstance(each, Level) and self.categorical(each)]
        if (donors or len(levels) < len(given)) and self._varies(target, levels):
            levels = [s for s in levels if isinstance(s.node, Indicator) or s.node in self.apart]
        at = [argument for argument in given if argument not in levels]
        features = (*(Own(argument.node) for argument in at), *donors.values())
        held = tuple((level.node, level.place) for level in levels)
        return Prediction(Nuisance(target, features, held, ONE, covers, propensity), (*at, *donors))

    def total(self, function: Function, summed: Arguments) -> Function:
        """The function's sum over the levels of some categorical variables, written out."""
        arguments = ordered(summed)
        cases = crossing(*map(self.levels, arguments))
        return Sum(tuple(substitute(function, dict(zip(arguments, case, strict=True))) for case in cases))

    def categorical(self, argument: Argument) -> bool:
        return self.sample.columns[argument.node].levels is not None

    def levels(self, argument: Argument) -> list[Level]:
        return [Level(argument.node, k) for k in range(self.sample.level_count(argument.node))]

    def cases(self, arguments: Iterable[Argument]) -> float:
        """The number of combinations of their levels; infinite if one is continuous."""
        return math.prod(len(self.levels(argument)) or math.inf for argument in arguments)

    def tabular(self, density: Density) -> bool:
        """Whether it is a probability with few enough cells to have a regression for each."""
        bound = [argument for argument in density.of if isinstance(argument, Variate)]
        return all(map(self.categorical, density.of)) and self.cases(bound) <= MAX_CASES

    def _varies(self, target: Function, levels: Sequence[Level]) -> bool:
        """False if the rows at these levels are none, or all alike: a pooled model would invent variety."""
        plain = isinstance(target, Numeric | Equals) and not isinstance(target.argument.node, Indicator)
        seen = [target.argument.node] if plain else []  # type: ignore[union-attr]
        rows = self.sample.where([(level.node, level.place) for level in levels], seen)
        if not seen or not rows.any():
            return bool(rows.any())
        values = self.sample[seen[0]][rows]
        values = values == target.place if isinstance(target, Equals) else values
        return bool((values != values[0]).any())
