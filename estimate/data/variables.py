"""A column as the study describes it: its type, its levels, its domain and its range."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Mask
from mgraph.estimate.data import doubts, limits
from mgraph.estimate.data.categories import categorical, kind_of
from mgraph.estimate.data.domain import confined, with_placeholder
from mgraph.estimate.data.levels import Column, bin_labels, level_index, listed
from mgraph.estimate.data.table import Table
from mgraph.estimate.data.values import Values, read_values
from mgraph.model.estimate import Reading
from mgraph.model.nodes import Binned, Value, spell, spell_value
from mgraph.model.spec import Spec


@dataclass(frozen=True)
class Variable:
    column: Column
    gaps: Mask
    reading: Reading
    warnings: tuple[str, ...]
    codes: tuple[Value, ...]  # likely, but undeclared, codes for a gap
    outside: Mask | None = None  # where it does not exist, and holds a placeholder


def read_variable(table: Table, name: str, spec: Spec, condition: Variable | None = None) -> Variable:
    """Reads a column. `condition` is the variable that its `applies` statement names."""
    cells = table.cells(name)
    outside = None if condition is None else _outside(table, name, spec, condition)
    values = read_values(table, cells, name, spec, None if outside is None else ~outside)
    warnings: list[str] = []
    if outside is not None:
        values, warnings = confined(table, cells, name, spec.applies[name], values, outside)
        outside = outside if spec.applies[name].otherwise is None else None
    _check_numbers(table, name, spec, values)
    kind = kind_of(table, cells, name, spec, values)
    column = Column(values.numbers, name=spell(name))
    if kind == "categorical":
        column = categorical(table, cells, name, spec, values)
    codes = _likely_codes(table, name, spec, values)
    warnings += doubts.about_codes(name, codes)
    if column.levels and name not in spec.levels:
        unflagged = [level for level in column.levels if level not in codes]
        warnings += doubts.about_levels(name, unflagged, name in spec.kinds or name in spec.applies)
    reading = Reading(name, kind, column.levels or (), values.gaps)
    if outside is None:
        return Variable(column, values.absent, reading, tuple(warnings), codes)
    gaps = values.absent & ~outside
    column = with_placeholder(column, outside, _extremes(table, name, values))
    return Variable(column, gaps, reading, tuple(warnings), codes, outside)


def binned(table: Table, name: str, spec: Spec, variable: Variable) -> Column:
    """The intervals of `bin`, closed on the left."""
    column, edges = variable.column, spec.bins[name]
    numbers = column.values
    if column.levels is not None:
        quantities = column.codes or column.levels
        if any(isinstance(level, str) for level in quantities):
            held = listed(column.levels)
            raise DataError(f"{table.origin}: {spell(name)} cannot be binned: it holds {held}.")
        numbers = np.array(quantities, dtype=float)[np.nan_to_num(numbers).astype(np.intp)]
    positions = np.where(variable.gaps, np.nan, np.searchsorted(edges, numbers, side="right"))
    return Column(positions, bin_labels(edges), spell(Binned(name)))


def _outside(table: Table, name: str, spec: Spec, condition: Variable) -> Mask:
    """The rows known to be outside the domain. Where the condition is a gap, the cell is taken as it is."""
    try:
        level = level_index(condition.column, spec.applies[name].value)
    except DataError as error:
        raise DataError(f"{table.origin}: in `applies {spell(name)}`, {error}") from None
    outside = ~condition.gaps & (condition.column.values != level)
    return outside if condition.outside is None else outside | condition.outside


def _check_numbers(table: Table, name: str, spec: Spec, values: Values) -> None:
    huge = np.abs(values.numbers) > limits.MAGNITUDE
    if huge.any():
        found = values.numbers[huge][0]
        size = "infinite" if np.isinf(found) else f"{found:g}, beyond the limit of {limits.MAGNITUDE:g}"
        raise table.fault(huge, f"{spell(name)} is {size}. Correct the value, or leave the cell empty.")
    if name in spec.ranges:
        low, high = spec.ranges[name]
        beyond = (values.numbers < low) | (values.numbers > high)
        if beyond.any():
            found = spell_value(values.numbers[beyond][0])
            raise table.fault(
                beyond,
                f"{spell(name)} is {found}, outside its range of {spell_value(low)} to {spell_value(high)}. "
                f"If that is a code for a gap, declare `missing {spell(name)} as {found}`.",
            )


def _likely_codes(table: Table, name: str, spec: Spec, values: Values) -> tuple[Value, ...]:
    if name in spec.levels or name in spec.ranges:
        return ()
    numbers = _extremes(table, name, values)
    otherwise = spec.applies[name].otherwise if name in spec.applies else None
    return tuple(code for code in doubts.likely_codes(numbers, values.texts) if code != otherwise)


def _extremes(table: Table, name: str, values: Values) -> Floats:
    """The numbers or, where a tally holds their means, the least and greatest of each of its rows."""
    if name not in table.spreads:
        return values.numbers
    ends = table.spreads[name].low, table.spreads[name].high
    return np.concatenate([np.where(np.isnan(end), values.numbers, end)[~values.absent] for end in ends])
