"""Tests of the independences that a graph implies: all of them for `check`, and a few for every estimate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from mgraph.errors import DataError
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.independence import independence_test
from mgraph.model.derivation import Derivation, Independence
from mgraph.model.diagnostics import Implication, Tested, Untested
from mgraph.model.graph import Edge
from mgraph.model.nodes import Indicator, spell
from mgraph.progress import track
from mgraph.reason.diagnostics.implications import Implications, threats

# An estimate tests a few independences in passing, and speaks only on strong evidence.
WARNING_LEVEL = 0.001
WARNING_TESTS = 12
WARNING_ROWS = 5_000


def run_tests(
    implications: Sequence[Implication], dataset: Dataset, level: float, most_rows: int, seed: int = 0
) -> tuple[list[Tested], list[Untested]]:
    """The tests, strongest first, with Holm's adjustment; and those that these data cannot bear."""
    results, untested = [], []
    for claim in track(implications, "Testing the graph"):
        try:
            results.append((claim, independence_test(dataset.smallest(claim.nodes), claim, most_rows, seed)))
        except (Unsupported, DataError) as reason:
            untested.append(Untested(claim, str(reason)))
    results.sort(key=lambda pair: (pair[1].p, -pair[1].statistic))
    tests, adjusted = [], 0.0
    for rank, (claim, (rows, p, _)) in enumerate(results):
        adjusted = max(adjusted, min(p * (len(results) - rank), 1.0))
        tests.append(Tested(claim, rows, p, adjusted, adjusted < level))
    return tests, untested


def tested_claims(derivation: Derivation, dataset: Dataset) -> dict[Implication, Independence]:
    """The implications that an estimate tests, each with the derivation's independence that is at stake."""
    found = threats(dataset.spec, derivation.independences)
    return dict(islice((pair for pair in found if dataset.is_cheap(pair[0].nodes)), WARNING_TESTS))


def contradictions(derivation: Derivation, dataset: Dataset) -> tuple[str, ...]:
    """A warning for each independence of the derivation that the data speak against."""
    claims = tested_claims(derivation, dataset)
    tests, _ = run_tests(list(claims), dataset, WARNING_LEVEL, WARNING_ROWS)
    warnings: dict[Independence, str] = {}
    for test in tests:
        if test.rejected:
            claim = claims[test.implication]
            warnings.setdefault(
                claim,
                f"{_rejection(test)} With the edge {test.implication.edge}, the derivation's {claim} would "
                "fail, so the estimate may be biased. Run `mgraph check`.",
            )
    return tuple(dict.fromkeys(warnings.values()))


def findings(tests: Sequence[Tested], implications: Implications) -> tuple[tuple[str, ...], tuple[Edge, ...]]:
    """One omitted edge fails many tests. So name the edge that accounts for most, and go on with the rest."""
    rejected = {test.implication: test for test in tests if test.rejected}
    if not tests:
        return ("The graph implies no independence that these data can test.",), ()
    if not rejected:
        made = f"None of the {len(tests):,} tests rejects" if tests[1:] else "The one test does not reject"
        return (f"{made} the graph. That does not prove it: what cannot be tested is still assumed.",), ()
    findings, edges = [], []
    while rejected:
        allowed = {one: implications.allowed_by(one.edge, rejected) for one in islice(rejected, 20)}
        best = max(allowed, key=lambda one: len(allowed[one]))
        advice = f"Consider the edge {best.edge}"
        if isinstance(best.edge.head, str):
            advice += ", its reverse, or a hidden cause of both"
        if len(allowed[best]) > 1:
            advice += f"; it would account for {len(allowed[best]):,} rejected tests"
        if isinstance(best.right, Indicator):
            own = Edge(best.right.of, best.right)
            if implications.allowed_by(own, [best]):
                advice += f". The edge {own} could do the same"
        findings.append(f"{_rejection(rejected[best])} {advice}.")
        edges.append(best.edge)
        rejected = {one: test for one, test in rejected.items() if one != best and one not in allowed[best]}
    return tuple(findings), tuple(edges)


def _rejection(test: Tested) -> str:
    left, right = map(spell, test.implication[:2])
    p = "< 1e-15" if test.adjusted < 1e-15 else f"= {test.adjusted:.2g}"
    return (
        f"The data contradict the graph: it implies {test.implication}, yet {left} and {right} are dependent "
        f"(adjusted p {p})."
    )
