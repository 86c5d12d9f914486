"""Which bounds a query gets, and what they rest on, in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Contrast, Estimand
from mgraph.estimate.estimators.bounds import bounds_by_formula
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.inference.bounds import Span, WorstCases
from mgraph.estimate.options import Options
from mgraph.model.expression import terms_of
from mgraph.model.nodes import Indicator, Node, spell, spell_all, variable_of
from mgraph.reason.diagnostics.completion import Grounds
from mgraph.reason.explain import explain

Nodes = Sequence[Node]
Bounds = tuple[list[Span], str]  # on each of a query's numbers, and a sentence about them

NOTHING = "The bounds assume nothing about the gaps."


def bounds_of(estimand: Estimand, bases: Sequence[Grounds], dataset: Dataset, options: Options) -> Bounds:
    """`bases` are the reasoner's proofs, each for some variables whose gaps may hold anything."""
    target, spec = estimand.query.target, dataset.spec
    worst = WorstCases(_sample(dataset, estimand, target.nodes, target.given + target.do), spec)
    try:
        if isinstance(estimand, Contrast) and estimand.bounded_by_formula:
            found, words = _by_formula(estimand, bases, worst, dataset, options)
        else:
            found, words = _by_own_variables(estimand, bases, worst)
    except Unsupported as reason:
        return [Span()] * len(estimand.points), f"There are no bounds: {reason}."

    # Where its condition is a gap, a variable that may not apply cannot take just any value.
    rules = [spec.applies[name] for name in map(variable_of, target.nodes) if name in spec.applies]
    tied = any(rule.condition in spec.graph.missing for rule in rules)
    found = [span.attained(span.sharp and not tied and _finite(span)) for span in found]
    return found, " ".join([words, *_caveats(found, estimand)])


def _sample(dataset: Dataset, estimand: Estimand, nodes: Nodes, conditions: Nodes) -> Sample:
    """Counts and sums, unless a gap in a condition makes the outcome's single values matter."""
    summable = estimand.counts_suffice and dataset.spec.graph.missing.isdisjoint(map(variable_of, conditions))
    return dataset.smallest(nodes, estimand.query.target.of if summable else ())


def _by_formula(
    estimand: Contrast, bases: Sequence[Grounds], worst: WorstCases, dataset: Dataset, options: Options
) -> Bounds:
    (of, given, do), natural = estimand.query.target, estimand.bounds(worst)
    tabular = all(map(worst.sample.level_count, given))
    for free, proof in bases:
        if not do and tabular and {*map(variable_of, of + given)} & dataset.spec.graph.missing <= {*free}:
            break
        formula = explain(proof).expression
        nodes = list(dict.fromkeys([*estimand.query.target.nodes, *nodes_of(formula)]))
        open_ = [node for node in nodes if not isinstance(node, Indicator) and variable_of(node) in free]
        sample = _sample(dataset, estimand, nodes, [node for node in open_ if node not in of])
        rows = partial(dataset.sample, nodes)
        try:
            found, modelled = bounds_by_formula(estimand, formula, sample, open_, rows, options)
        except Unsupported:
            continue
        if not (modelled or formula.is_Number):
            found = list(map(Span.within, found, natural))
        words = _relying(free, [node.of for node in nodes if isinstance(node, Indicator)])
        words += " They rely on the graph for what the effect would be with no gaps." * bool(do)
        return found, words + " Models estimate them, as no table can." * modelled
    if not do:
        return natural, NOTHING
    why = "its formula has gaps in more than the outcome, and too many strata"
    why = why if bases else "no formula gives it"
    return natural, f"The bounds assume nothing about the gaps, nor about confounding, as {why}."


def _by_own_variables(estimand: Estimand, bases: Sequence[Grounds], worst: WorstCases) -> Bounds:
    """If the conditions have gaps, the graph may let the rows that have none stand for the rest."""
    try:
        return estimand.bounds(worst), NOTHING
    except Unsupported:
        (of, given, _), sample, spec = estimand.query.target, worst.sample, estimand.spec
        complete = sample.take(sample.where(seen=given))
        for free, proof in bases if complete.has_gaps(of) else ():
            terms = terms_of(explain(proof).expression)
            if free == of and len(terms) == 1 and {*given} <= {node for node, _ in terms[0].given}:
                found = [span.attained(False) for span in estimand.bounds(WorstCases(complete, spec))]
                return found, _relying(free, [variable_of(node) for node in given if sample.has_gaps([node])])
        raise


def _caveats(found: Sequence[Span], estimand: Estimand) -> Iterator[str]:
    outcome, level = estimand.outcomes[0]
    name = spell(variable_of(outcome))
    if level is None and not estimand.risks and outcome not in estimand.spec.ranges:
        if estimand.sample.level_count(outcome):
            yield f"They take {name} to lie within its levels, as no `range` is declared."
        elif not all(math.isfinite(span.high - span.low) for span in found):
            yield f"A gap may hold any number, so for finite bounds add `range {name} LOW to HIGH`."
    if sharp := [span.sharp for span in found if _finite(span)]:
        doubt = f"{'Some' if any(sharp) else 'They'} may not be sharp, that is, may be wider than they must."
        yield "Those shown are sharp: some filling of the gaps attains each." if all(sharp) else doubt


def _relying(free: Sequence[str], recovered: Sequence[str]) -> str:
    if not recovered:
        return NOTHING
    others = spell_all(dict.fromkeys(recovered))
    return f"The bounds assume nothing of the gaps in {spell_all(free)}, but use the graph for {others}."


def _finite(span: Span) -> bool:
    return math.isfinite(span.low) or math.isfinite(span.high)
