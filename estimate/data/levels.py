"""A column's levels, and the one rule that matches a value, as a study writes it, to one of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mgraph.errors import DataError, suggestion
from mgraph.estimate.arrays import Floats
from mgraph.estimate.data import tokens
from mgraph.model.expression import Arm
from mgraph.model.nodes import Value, spell_value

FEW_LEVELS = 12  # a numeric column with more distinct values is continuous; months and 0 to 10 scales are not
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_SHOWN = 12


@dataclass(frozen=True)
class Column:
    """A continuous column holds its numbers; a categorical one holds positions in `levels`. NaN is a gap."""

    values: Floats
    levels: tuple[Value, ...] | None = None  # the reference first; None if continuous
    name: str = ""
    codes: tuple[float, ...] | None = None  # the numbers under the levels, if these are value labels


def level_index(column: Column, value: Value | Arm) -> int:
    """The position in `column.levels` of the level that `value` names."""
    name = column.name or "the variable"
    if column.levels is None:
        raise DataError(f"{name} is continuous, so it has no levels. Declare it `categorical`, or `bin` it.")
    if isinstance(value, Arm):
        found = _arm(column, 1.0 if value is Arm.TREATED else 0.0)
        if len(found) != 1:
            raise DataError(
                f"{name} has the levels {listed(column.levels)}. Say which two to compare, with "
                "`treated = ..., control = ...`; for an outcome, name its level, as in `Y = ...`."
            )
        return found[0]
    found = matching(column.levels, column.codes, value)
    if len(found) != 1:
        near = suggestion(value, map(str, column.levels)) if isinstance(value, str) else ""
        raise DataError(f"{name} has no level {spell_value(value)}, only {listed(column.levels)}.{near}")
    return found[0]


def level_numbers(column: Column) -> Floats | None:
    """The number that each level counts for in a mean: yes and true are 1. None if they are mere names."""
    numbers = _meanings(column)
    if any(map(math.isnan, numbers)):
        return None if column.codes is None else np.array(column.codes)
    return np.array(numbers)


def matching(levels: Sequence[Value], codes: Sequence[float] | None, value: Value) -> list[int]:
    """The levels that `value` names: as written, else as a number or a code, else in another letter case."""
    if value in levels:
        return [levels.index(value)]
    wanted = _number(value)
    for candidates in (map(_number, levels), codes or ()):
        if found := [i for i, number in enumerate(candidates) if number == wanted]:
            return found
    folded = tokens.fold(str(value))
    return [i for i, level in enumerate(levels) if tokens.fold(str(level)) == folded]


def bin_labels(edges: Sequence[float]) -> tuple[str, ...]:
    """The levels of a binned variable: (-inf, 30), [30, 50), [50, inf)."""
    ends = ["-inf", *map(spell_value, edges), "inf"]
    return tuple(f"{'[' if i else '('}{low}, {high})" for i, (low, high) in enumerate(pairwise(ends)))


def listed(values: Sequence[Value]) -> str:
    more = f" and {len(values) - _SHOWN:,} more" if len(values) > _SHOWN else ""
    return ", ".join(map(spell_value, values[:_SHOWN])) + more


def _arm(column: Column, truth: float) -> list[int]:
    # Labels come before codes: 1 is "No" in a column coded 1 "No", 2 "Yes".
    meanings = _meanings(column)
    if column.codes is not None and not {0.0, 1.0} & set(meanings):
        meanings = list(column.codes)
    if len(meanings) > 1 and 1 - truth not in meanings:
        return []  # coded 1 and 2, say, where 1 need not mean yes
    return [i for i, meaning in enumerate(meanings) if meaning == truth]


def _meanings(column: Column) -> list[float]:
    return [_TRUTH.get(str(level).casefold(), _number(level)) for level in column.levels or ()]


def _number(value: Value) -> float:
    return tokens.number(value) if isinstance(value, str) else float(value)
