"""`applies`: outside its domain a variable does not exist, which is no gap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mgraph.estimate.arrays import Floats, Mask
from mgraph.estimate.data import tokens
from mgraph.estimate.data.levels import Column
from mgraph.estimate.data.table import Cells, Table, in_use
from mgraph.estimate.data.values import Values
from mgraph.model.nodes import Value, spell, spell_value
from mgraph.model.spec import Applies


def confined(
    table: Table, cells: Cells, name: str, applies: Applies, values: Values, outside: Mask
) -> tuple[Values, list[str]]:
    """The values with `else`'s value, or none, outside the domain; and a warning if that discards any."""
    domain = f"{spell(name)} applies only if {spell(applies.condition)} = {spell_value(applies.value)}"
    stray = outside & ~values.absent
    if applies.otherwise is None:
        ignored = f"{domain}, so its values in {table.count(stray):,} of the other rows are ignored."
        return _filled(values, outside, None), [ignored] if stray.any() else []
    otherwise = _as_held(applies.otherwise, cells, values)
    stray &= ~values.rows_of(otherwise)
    if stray.any():
        found = "..." if name in table.spreads else spell_value(cells.at(int(stray.argmax())))
        raise table.fault(
            stray,
            f"{domain}, and is {spell_value(applies.otherwise)} elsewhere, yet here it has another value. "
            f"If that marks a skipped question, declare `missing {spell(name)} as {found}`.",
        )
    return _filled(values, outside, otherwise), []


def with_placeholder(column: Column, outside: Mask, numbers: Floats) -> Column:
    """Any value will do, as the condition is in the graph. The least of `numbers` adds no outlier."""
    placeholder = 0.0 if column.levels is not None else np.fmin.reduce(numbers, initial=np.nan)
    return replace(column, values=np.where(outside, placeholder, column.values))


def _as_held(value: Value, cells: Cells, values: Values) -> Value:
    """The value as the column holds it: a label as its code, and "0" as a number."""
    if not isinstance(value, str) or value in values.texts:
        return value
    number = next((code for code, label in cells.labels.items() if label == value), tokens.number(value))
    return value if np.isnan(number) else number


def _filled(values: Values, rows: Mask, value: Value | None) -> Values:
    numbers = np.where(rows, np.nan if value is None or isinstance(value, str) else value, values.numbers)
    absent = values.absent | rows if value is None else values.absent & ~rows
    texts = list(dict.fromkeys([*values.texts, value] if isinstance(value, str) else values.texts))
    if not texts:
        return Values(numbers, (), None, absent, values.gaps)
    position = texts.index(value) if isinstance(value, str) else -1
    before = -1 if values.positions is None else values.positions
    texts, positions = in_use(texts, np.where(rows, position, before))
    return Values(numbers, texts, positions if texts else None, absent, values.gaps)
