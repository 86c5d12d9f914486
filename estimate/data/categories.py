"""Whether a column is categorical and, if so, its levels in order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from mgraph.errors import suggestion
from mgraph.estimate.arrays import Floats
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.levels import FEW_LEVELS, Column, listed, matching
from mgraph.estimate.data.table import Cells, Table
from mgraph.estimate.data.values import Values, single
from mgraph.model.nodes import Value, spell, spell_value
from mgraph.model.spec import Kind, Spec

_WITH_UNIT = re.compile(r"-?[$€£¥] ?-?\d[\d.,]*|-?\d[\d.,]*\s?[%$€£¥]|-?\d+[.,]\d+ ?[a-zA-Z]+")


def kind_of(table: Table, cells: Cells, name: str, spec: Spec, values: Values) -> Kind:
    kind = spec.kinds.get(name) or _default_kind(table, cells, name, spec, values)
    if kind == "continuous" and values.texts:
        text, *others = sorted(values.texts)
        raise table.fault(
            values.rows_of(text),
            f"{spell(name)} is numeric, yet here it holds the text {spell_value(text)}. Correct the cell, "
            f"or declare `missing {spell(name)} as {listed([text, *others])}` "
            f"or `categorical {spell(name)}`.",
        )
    return kind


def categorical(table: Table, cells: Cells, name: str, spec: Spec, values: Values) -> Column:
    """Levels come as declared; else numbers in rising order, then texts in the source's order or sorted."""
    distinct = _distinct(values.numbers)
    limits.enforce(table.origin, len(distinct) + len(values.texts), limits.LEVELS, f"levels in {spell(name)}")
    numbers = distinct.tolist()
    held: list[Value] = [*numbers, *values.texts]
    shown: list[Value] = [*_named(numbers, cells.labels), *values.texts]
    if name in spec.levels:
        levels = spec.levels[name]
        order = [_declared(table, name, levels, values, *pair) for pair in zip(shown, held, strict=True)]
    else:
        texts = values.texts if cells.categorical else sorted(values.texts)
        index = {level: i for i, level in enumerate(dict.fromkeys([*shown[: len(numbers)], *texts]))}
        levels, order = tuple(index), [index[level] for level in shown]
    under = dict(zip(order, numbers, strict=False))
    labelled = len(under) == len(levels) and not cells.labels.keys().isdisjoint(numbers)
    which = np.searchsorted(distinct, values.numbers)  # NaN sorts last
    if values.positions is not None:
        which += np.where(values.absent, len(values.texts), values.positions.clip(0))
    codes = tuple(under[i] for i in range(len(levels))) if labelled else None
    return Column(np.array([*order, np.nan])[which], levels, spell(name), codes)


def _default_kind(table: Table, cells: Cells, name: str, spec: Spec, values: Values) -> Kind:
    if name in table.spreads:
        return "continuous"
    if name in spec.levels or cells.categorical:
        return "categorical"
    if cells.labels and np.isin(values.numbers, list(cells.labels)).any():
        return "categorical"
    if len(values.texts) > FEW_LEVELS and all(map(_WITH_UNIT.fullmatch, values.texts)):
        raise table.fault(
            values.rows_of(min(values.texts)),
            f"{spell(name)} holds numbers with a unit, such as {spell_value(min(values.texts))}. Save them "
            f"as plain numbers, or declare `categorical {spell(name)}`.",
        )
    # A few texts among many numbers are faults in a numeric column, not levels.
    most = max(FEW_LEVELS, len(values.texts))
    many = len(_distinct(values.numbers[:64])) > most or len(_distinct(values.numbers)) > most
    return "continuous" if many else "categorical"


def _distinct(numbers: Floats) -> Floats:
    return np.unique(numbers[~np.isnan(numbers)]) + 0.0  # the sum turns -0 into 0


def _named(numbers: list[float], labels: Mapping[float, str]) -> list[Value]:
    """Each number's label, with the number if two share one; or else the number, as it was typed."""
    names = [tokens.tidy(labels.get(number, "")) for number in numbers]
    uses = Counter(filter(None, names))
    return [
        (f"{label} ({spell_value(number)})" if uses[label] > 1 else label) or _as_typed(number)
        for number, label in zip(numbers, names, strict=True)
    ]


def _as_typed(number: float) -> float:
    # Single precision holds 0.1 as 0.10000000149; a fraction that is short in binary is meant as it is.
    return number if number * 1024 % 1 == 0 or single(number) != number else float(str(np.float32(number)))


def _declared(
    table: Table, name: str, levels: tuple[Value, ...], values: Values, shown: Value, held: Value
) -> int:
    found = matching(levels, None, shown) or matching(levels, None, held)
    if len(found) != 1:
        near = suggestion(shown, map(str, levels)) if isinstance(shown, str) else ""
        raise table.fault(
            values.rows_of(held),
            f"{spell(name)} is {spell_value(shown)}, which is not among its levels {listed(levels)}.{near} "
            f"List it, or declare `missing {spell(name)} as {spell_value(shown)}`.",
        )
    return found[0]
