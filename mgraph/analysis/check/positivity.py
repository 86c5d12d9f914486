"""Whether the data hold the cases that a query's formula needs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
from sympy import Expr

from mgraph.errors import NoEstimateError
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.patterns import crosstab
from mgraph.estimate.data.sample import Conditions, Sample
from mgraph.estimate.estimands.base import EstimatingEquation, estimand_class
from mgraph.estimate.estimators.choice import estimand_of
from mgraph.estimate.estimators.evaluate import evaluate
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.options import Options
from mgraph.model.diagnostics import Positivity, ThinStratum
from mgraph.model.estimate import Detail
from mgraph.model.expression import terms_of
from mgraph.model.nodes import Indicator, Node
from mgraph.model.query import Query
from mgraph.model.results import Decided

FEWEST_COMPLETE = 10
LEAST_SHARE = 0.05
MAX_CELLS = 10_000


def positivity(answer: Decided, dataset: Dataset, seed: int) -> Positivity:
    query = answer.query
    formula = answer.complete_case if answer.derivation is None else answer.derivation.expression
    if formula is None:
        why = f"It is {answer.verdict} even with no gaps, so there is no formula to check."
        return Positivity(query, why)
    details: tuple[Detail, ...] = ()
    warnings: tuple[str, ...] = ()
    if answer.derivation is not None and not answer.derivation.proxies:
        try:
            numbers = evaluate(query, answer.derivations(), None, dataset, Options(False, seed))
            formula = (numbers.derivation or answer.derivation).expression
            details = tuple(detail for detail in numbers.details if detail.key == "positivity")
            warnings = numbers.warnings
        except NoEstimateError as error:
            warnings = (str(error),)
    thin = _thin_strata(query, formula, dataset)
    count = f"{len(thin):,} strata have" if len(thin) > 1 else "1 stratum has" if thin else "No stratum has"
    summary = (
        f"{count} under {FEWEST_COMPLETE} complete cases, or under {LEAST_SHARE:.0%} of the rows complete."
    )
    if answer.derivation is None:
        summary += f" The query is {answer.verdict}; these are the strata of a complete-case analysis."
    return Positivity(query, summary, thin, details, warnings)


def _thin_strata(query: Query, formula: Expr, dataset: Dataset) -> tuple[ThinStratum, ...]:
    """The strata that the formula conditions on and that have few complete cases, or few of their rows."""
    nodes = [node for node in nodes_of(formula) if node not in dataset.spec.graph.latent]
    continuous = {r.name for r in dataset.readings(n for n in nodes if isinstance(n, str)) if not r.levels}
    sample = dataset.collapsed([node for node in nodes if node not in continuous])
    asked: dict[Node, list[int]] = {}  # the levels that the query confines itself to
    with suppress(NoEstimateError):
        estimand = estimand_of(query, dataset)
        points = [corner for point in estimand.points for corner in estimand.corners(point) or [point]]
        asked = {n: sorted({int(at[n]) for at in points}) for n in points[0] if n not in query.target.of}
    found: dict[str, ThinStratum] = {}
    for term in terms_of(formula):
        zero = [(node, 0) for node, value in term.events if isinstance(node, Indicator) and value == 0]
        axes = [node for node, value in term.given if value is None and node in sample.columns]
        for thin in _thin(sample, query, axes, zero, asked) if term.given else ():
            found[thin.name] = min(thin, found.get(thin.name, thin))
    return tuple(sorted(found.values(), key=lambda thin: (thin.complete, -thin.rows, thin.name)))


def _thin(
    sample: Sample, query: Query, axes: Sequence[Node], zero: Conditions, asked: Mapping[Node, list[int]]
) -> Iterator[ThinStratum]:
    """Every stratum that occurs needs each treatment. If the strata are too many, or the query is itself a
    model, they are pooled, and then it is each level of each variable that does."""
    arms = [node for node in axes if node in query.target.do]
    others, counts = [node for node in axes if node not in arms], sample.design.counts
    many = math.prod(map(sample.level_count, axes)) > min(MAX_CELLS, counts.sum() / FEWEST_COMPLETE)
    pooled = many or issubclass(estimand_class(query), EstimatingEquation)
    for nodes in [[node, *arms] for node in others] if pooled and others else [others + arms]:
        if math.prod(map(sample.level_count, nodes)) > MAX_CELLS:
            continue
        rows, complete = (crosstab(sample, nodes, sample.where(held, nodes), counts) for held in ((), zero))
        occurs = rows.sum(axis=tuple(range(len(nodes) - len(arms), len(nodes))), keepdims=True) > 0
        thin = occurs & (complete < np.maximum(FEWEST_COMPLETE, LEAST_SHARE * rows))
        for cell in product(*(asked.get(node, range(sample.level_count(node))) for node in nodes)):
            if thin[cell]:
                name = sample.describe(zip(nodes, cell, strict=True)) or "all rows"
                yield ThinStratum(name, round(float(rows[cell])), round(float(complete[cell])))
