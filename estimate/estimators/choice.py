"""Which estimator takes a formula: tables where they have support, and the one-step estimator otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from sympy import Expr

from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.sample import Sample, Stratum
from mgraph.estimate.errors import Unsupported, listed
from mgraph.estimate.estimands.base import Estimand, EstimatingEquation, estimand_class
from mgraph.estimate.estimators.base import LARGE_SHARE, Estimator, Evaluation
from mgraph.estimate.estimators.tables.estimator import Tables
from mgraph.estimate.formulas import nodes_of, only_means
from mgraph.estimate.options import Options
from mgraph.model.expression import terms_of
from mgraph.model.nodes import Binned, Indicator, Node
from mgraph.model.query import Query

MANY_ROWS = 30  # so many rows do not all have gaps by chance: at 90% missing, that is 1 time in 24
SMALL_TABLE = 4096  # cells that are cheap to try, however few the rows


class Samples(NamedTuple):
    """The columns of some formulas, as single rows and with alike rows merged. Each is read on demand."""

    rows: Callable[[], Sample]
    counts: Callable[[], Sample]
    levels: Mapping[Node, int]  # how many each variable has; 0 if it is continuous
    size: int

    @classmethod
    def of(cls, sample: Sample) -> Samples:
        """A sample as it stands, so that its rows' influences stay apart."""
        levels: dict[Node, int] = {n: sample.level_count(n) for n in sample.columns if isinstance(n, str)}
        return cls(lambda: sample, lambda: sample, levels, round(sample.design.counts.sum()))

    @classmethod
    def read(
        cls, dataset: Dataset, query: Query, formulas: Sequence[Expr], binned: Collection[str] = ()
    ) -> Samples:
        """The variables in `binned` are replaced by their intervals."""
        nodes = dict.fromkeys([*query.target.nodes, *nodes_of(*formulas)])
        read = {node: Binned(str(node)) if node in binned else node for node in nodes}
        readings = dataset.readings(node for node in nodes if isinstance(node, str))
        levels: dict[Node, int] = {each.name: len(each.levels) or each.name in binned for each in readings}
        means = [node for node in query.target.of if levels.get(node) == 0]
        means *= all(only_means(formula, means) for formula in formulas)

        def renamed(sample: Sample) -> Sample:
            return replace(sample, columns={node: sample.columns[read[node]] for node in nodes})

        columns = list(dict.fromkeys(read.values()))
        counts = cache(lambda: renamed(dataset.collapsed(columns, means)))
        return cls(lambda: renamed(dataset.sample(columns)), counts, levels, dataset.size)


class Estimators:
    """The estimators of one estimand on some samples. Formulas share their tables and their fitted models."""

    def __init__(self, estimand: Estimand, samples: Samples, options: Options) -> None:
        self._estimand, self._samples, self._options = estimand, samples, options
        self._tables = cache(lambda: Tables(samples.counts()))
        self._one_step, self.evaluate = cache(self._make_one_step), cache(self._evaluate)

    def _evaluate(self, formula: Expr) -> Evaluation:
        """By the first estimator that leaves nothing undefined for a reason that a model could overcome."""
        first: Evaluation | None = None
        empty: list[Stratum] = []
        for estimator in self._candidates(formula):
            try:
                found = Evaluation(self._estimand, formula, estimator)
            except Unsupported as failure:
                refusal = failure
                continue
            if first and found.undefined >= first.undefined:
                return first
            if isinstance(estimator, Tables) and found.undefined:
                first, empty = found, estimator.empty_strata(found.law.formula)
                if self._empty_by_chance(estimator.sample, empty):
                    continue
            elif first:
                names = listed([estimator.sample.describe(each) for each in empty if len(each) > 1], 3)
                found.notes.append(f"Models stand in for strata that have no complete case: {names}.")
            return found
        if first is None:
            raise refusal
        return first

    def _candidates(self, formula: Expr) -> Iterator[Estimator]:
        """Counts come first, as they stream, unless a table would have far more cells than there are rows."""
        levels, (_, given, do) = self._samples.levels, self._estimand.query.target
        continuous = [node for node, count in levels.items() if not count]
        countable = self._estimand.counts_suffice and only_means(formula, continuous)
        countable &= {*given, *do}.isdisjoint(continuous)
        cells = (math.prod(levels.get(node) or 1 for node, _ in term.events) for term in terms_of(formula))
        sparse = max(cells, default=1) > max(SMALL_TABLE, 4 * self._samples.size)
        if countable and isinstance(self._estimand, EstimatingEquation):
            # On weighted complete cases, which need no stratum of the covariates filled.
            yield self._one_step(True)
        if countable and not sparse:
            yield self._tables()
        yield self._one_step(False)
        if countable and sparse:
            yield self._tables()

    def _make_one_step(self, merged: bool) -> Estimator:
        from mgraph.estimate.estimators.one_step.estimator import OneStep

        sample, estimand = self._samples.counts() if merged else self._samples.rows(), self._estimand
        # Outside its domain a variable holds a placeholder, which no model may learn from.
        domains = {rule.condition for name, rule in estimand.spec.applies.items() if name in sample.columns}
        return OneStep(sample, estimand.query.target, self._options, domains, merged)

    def _empty_by_chance(self, sample: Sample, strata: Sequence[Stratum]) -> bool:
        """Whether these are small combinations of the levels that are summed over, which a model may fill."""
        asked, design, found = self._estimand.query.target.nodes, sample.design, False
        for stratum in strata:
            summed = {n: at for n, at in stratum if n not in asked and not isinstance(n, Indicator)}
            if summed and len(stratum) > 1:
                rows, seen = sample.where(summed.items()), sample.where(seen=summed)
                large = design.weights[rows].sum() >= LARGE_SHARE * design.weights[seen].sum()
                if large and (len(summed) == 1 or design.counts[rows].sum() >= MANY_ROWS):
                    return False
                found = True
        return found


def evaluate_on(sample: Sample, estimand: Estimand, formula: Expr, options: Options) -> Evaluation:
    """The estimand on a sample that was made from the data, such as by filling gaps."""
    return Estimators(estimand, Samples.of(sample), options).evaluate(formula)


def estimand_of(query: Query, dataset: Dataset) -> Estimand:
    """The query's estimand on the levels that the data have."""
    kind = estimand_class(query)
    sample = dataset.cheapest(query.target.nodes, query.target.of if kind.counts_suffice else ())
    return kind(query, sample, dataset.spec)
