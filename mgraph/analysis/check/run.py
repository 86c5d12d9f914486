"""The whole of `check`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np

from mgraph.analysis.check.independences import findings, run_tests
from mgraph.analysis.check.positivity import positivity
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.patterns import patterns_of
from mgraph.model.diagnostics import CheckFindings, Gaps, Implication, Untested
from mgraph.model.nodes import Indicator, Node
from mgraph.model.results import Decided
from mgraph.reason.diagnostics.implications import Implications

LEVEL = 0.04  # under 5%, since the tests' distributions are approximate
MAX_PAIRS = 5_000
CHECKED_ROWS = 100_000  # for a test with a continuous variable


def check(answers: Sequence[Decided], dataset: Dataset, seed: int = 0) -> CheckFindings:
    """The patterns of gaps, positivity for each query, and tests of what the graph implies."""
    spec = dataset.spec
    implications = Implications(spec)
    pairs = implications.pairs()
    found = [implications.of(*pair) for pair in pairs[:MAX_PAIRS]]
    testable = [one for one in found if isinstance(one, Implication)]
    proxies = {column for block in spec.proxies for column in block.columns}
    names = [name for name in spec.graph.measured if name not in proxies]
    gappy = tuple(name for name in names if name in spec.graph.missing)
    formulas = [each.derivation.expression for each in answers if each.derivation is not None]
    counted: list[Sequence[Node]] = [[*map(Indicator, gappy)], *([name] for name in names)]
    counted += [one.nodes for one in testable]
    dataset.prepare([*formulas, *filter(None, (each.complete_case for each in answers))], counted)

    readings, patterns = dataset.readings(names), _gap_patterns(dataset, gappy)
    support = tuple(positivity(answer, dataset, seed) for answer in answers)
    tests, unsuited = run_tests(testable, dataset, LEVEL, CHECKED_ROWS, seed)
    warnings = dataset.warnings
    if len(pairs) > MAX_PAIRS:
        warnings += (f"Only the first {MAX_PAIRS:,} of {len(pairs):,} pairs with no edge were examined.",)
    if proxies:
        warnings += ("The proxies are in neither the patterns nor the tests.",)
    untested = (*(one for one in found if isinstance(one, Untested)), *unsuited)
    said, edges = findings(tests, implications)
    return CheckFindings(
        dataset.size, gappy, patterns, support, tuple(tests), untested, said, edges, LEVEL, readings, warnings
    )


def _gap_patterns(dataset: Dataset, names: Sequence[str]) -> tuple[Gaps, ...]:
    """The patterns of gaps in these variables, the commonest first."""
    sample = dataset.collapsed(map(Indicator, names))
    patterns, examples = patterns_of(sample, sample.columns)
    gaps = np.reshape([sample[node][examples] for node in sample.columns], (len(names), len(examples)))
    counts = np.bincount(patterns, sample.design.counts).round().astype(int).tolist()
    found = map(Gaps, (tuple(compress(names, each)) for each in gaps.T.tolist()), counts)
    return tuple(sorted(found, key=lambda pattern: (-pattern.rows, len(pattern.missing))))
