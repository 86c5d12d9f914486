"""The sampling design: weights, strata and clusters."""

from __future__ import annotations

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.patterns import number_patterns
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.data.table import Table
from mgraph.estimate.data.values import read_values
from mgraph.model.nodes import spell, spell_value
from mgraph.model.spec import Spec


def read_design(table: Table, spec: Spec) -> SurveyDesign:
    design = spec.design
    ones = np.ones(table.length)
    base = table.design or SurveyDesign(ones, ones, ones)
    weights, squares = base.weights, base.squares
    if design.weights is not None:
        factors = _weights(table, design.weights, spec)
        weights, squares = weights * factors, squares * factors**2
        if not weights.any():
            raise DataError(f"{table.origin}: the weights in {spell(design.weights)} are all zero.")
    strata = None if design.strata is None else _identifiers(table, design.strata, "stratum", spec)
    clusters = None if design.cluster is None else _identifiers(table, design.cluster, "cluster", spec)
    if strata is not None and clusters is not None:
        clusters, _ = number_patterns([(ids, int(ids.max()) + 1) for ids in (strata, clusters)], table.length)
    return SurveyDesign(weights, squares, base.counts, strata, clusters)


def _weights(table: Table, name: str, spec: Spec) -> Floats:
    values = read_values(table, table.cells(name), name, spec, None)
    weight = f"the weight {spell(name)}"
    if values.texts:
        text = values.texts[0]
        raise table.fault(values.rows_of(text), f"{weight} is {spell_value(text)}, which is no number.")
    if values.absent.any():
        advice = "Every row needs one; a weight of 0 leaves it out."
        raise table.fault(values.absent, f"{weight} has a gap. {advice}")
    for rows, fault in ((values.numbers > limits.MAGNITUDE, "infinite"), (values.numbers < 0, "negative")):
        if rows.any():
            raise table.fault(rows, f"{weight} is {fault}.")
    return values.numbers


def _identifiers(table: Table, name: str, role: str, spec: Spec) -> Indices:
    """Numbers the distinct cells from 0. They are compared as text: 1.1 and 1.10 are two clusters."""
    cells = table.cells(name, True)
    assert cells.positions is not None
    words = [tokens.identity(tokens.tidy(word)) for word in cells.words]
    answers = spec.levels.get(name, ())
    gappy = [word in cells.gap_words or (tokens.is_gap(word) and word not in answers) for word in words]
    gaps = np.array([*gappy, True])[cells.positions]
    if gaps.any():
        raise table.fault(gaps, f"the {role} {spell(name)} has a gap. Every row needs a {role}.")
    index = {word: i for i, word in enumerate(sorted(set(words)))}
    return np.array([index[word] for word in words], np.intp)[cells.positions]
