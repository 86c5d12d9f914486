"""Reads a derivation by proxies as an adjustment: what is adjusted for, and which rows stand for all."""

from __future__ import annotations

from collections.abc import Callable

from mgraph.model.adjustment import Adjustment, refusal
from mgraph.model.derivation import Derivation, Rule
from mgraph.model.expression import Term, terms_of
from mgraph.model.graph import Graph
from mgraph.model.nodes import Indicator, Node, spell_all, variable_of
from mgraph.model.query import Query
from mgraph.model.spec import Spec


def plan_adjustment(
    spec: Spec, query: Query, derivation: Derivation, has_gaps: Callable[[Node], bool]
) -> Adjustment:
    """Raises NoEstimateError if the formula is no adjustment, or if its covariates' gaps cannot be undone."""
    outcomes, subgroups, treatments = query.target
    if not treatments:
        raise refusal(query, "proxies serve only to adjust for the effect of a treatment")
    terms = terms_of(derivation.expression)
    own = [term for term in terms if {node for node, _ in term.of} == set(outcomes)]
    if len(own) != 1 or any(isinstance(node, Indicator) and value != 0 for node, value in own[0].events):
        raise refusal(query, "its formula is not an adjustment, the one kind that proxies can estimate")
    # The formula may have dropped a covariate that only explains the proxies' gaps. The proof still names it.
    steps = [step for step in derivation.steps if step.rule == Rule.PROXY_ADJUSTMENT]
    proved = [node for step in steps for term in terms_of(step.right) for node, _ in term.events]
    named = dict.fromkeys([*(node for node, _ in own[0].given), *proved])
    hidden = tuple(node for node in named if isinstance(node, str) and node in spec.graph.latent)
    roles = {*hidden, *outcomes, *treatments, *subgroups, *map(variable_of, outcomes)}
    covariates = tuple(node for node in named if node not in roles and not isinstance(node, Indicator))
    selected = tuple(node for node, _ in own[0].given if isinstance(node, Indicator))
    measured = subgroups + covariates
    ends = (pair for edge in spec.graph.edges for pair in (edge[:2], edge[1::-1]))
    tied = {other for end, other in ends if end in derivation.proxies and other not in hidden}
    # A tie through some other variable may lead to any of them.
    direct = tuple(node for node in measured if node in tied or not tied <= set(measured))
    plan = Adjustment(query, hidden, derivation.proxies, covariates, direct, selected)
    gappy, others = list(filter(has_gaps, measured)), [term for term in terms if term != own[0]]
    return _with_population(plan, gappy, others, spec.graph) if gappy else plan


def _with_population(plan: Adjustment, gappy: list[Node], others: list[Term], graph: Graph) -> Adjustment:
    """`others` are the terms that add up to the distribution of the confounders."""
    _, subgroups, treatments = plan.query.target
    indicators = {Indicator(variable_of(node)) for node in gappy}
    if len(others) == 1:
        held = tuple(node for node, value in others[0].given if not isinstance(node, str) and value == 0)
        if indicators <= set(held) and set(subgroups) <= {node for node, _ in others[0].given}:
            return plan._replace(population=held)
    edges = [edge for edge in graph.edges if indicators.intersection(edge[:2])]
    causes = tuple(dict.fromkeys(edge.tail for edge in edges if edge.tail not in indicators))
    usable = {*treatments, *subgroups, *plan.covariates} - graph.missing
    if any(edge.bidirected for edge in edges) or not usable.issuperset(causes):
        raise plan.refusal(
            f"the gaps in {spell_all(gappy)} depend on more than the treatment and the fully observed "
            "covariates, and the estimator for proxies cannot weight for that"
        )
    return plan._replace(causes=causes)
