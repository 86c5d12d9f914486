"""One column's cells as numbers, texts and gaps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data import tokens
from mgraph.estimate.data.table import Cells, Table
from mgraph.model.nodes import Value, spell, spell_value
from mgraph.model.spec import Spec


@dataclass(frozen=True)
class Values:
    """Each row is a number, a text or neither: a gap, or outside the variable's domain."""

    numbers: Floats  # NaN where it is no number
    texts: Sequence[str]
    positions: Indices | None  # in `texts`, else -1; None if there are no texts
    absent: Mask
    gaps: dict[str, int]  # the tokens read as gaps, with their counts; "" is an empty cell

    def rows_of(self, value: Value) -> Mask:
        if not isinstance(value, str):
            return self.numbers == value
        if self.positions is None or value not in self.texts:
            return np.zeros(len(self.numbers), bool)
        return self.positions == self.texts.index(value)


def stated_numbers(spec: Spec, name: str) -> list[float]:
    """The numbers that the study compares the column with."""
    stated = [*gap_numbers(spec, name), *spec.levels.get(name, ())]
    stated += [*spec.bins.get(name, ()), *spec.ranges.get(name, ())]
    if name in spec.applies and (otherwise := spec.applies[name].otherwise) is not None:
        stated.append(otherwise)
    return [float(value) for value in stated if not isinstance(value, str)]


def gap_numbers(spec: Spec, name: str) -> list[float]:
    codes = [tokens.number(code) if isinstance(code, str) else code for code in spec.gap_codes.get(name, ())]
    return [float(code) for code in codes if not math.isnan(code)]


def single(number: float) -> float:
    """The number as a file of single-precision floats holds it."""
    return float(np.float32(number)) if abs(number) < 1e38 else number


def read_values(table: Table, cells: Cells, name: str, spec: Spec, inside: Mask | None) -> Values:
    """Applies the gap tokens and codes. Only the gaps `inside` the domain are counted."""
    coded = {tokens.fold(code) for code in spec.gap_codes.get(name, ()) if isinstance(code, str)}
    answers = spec.levels.get(name, ())

    def is_gap(word: str) -> bool:
        stated = word in cells.gap_words or word.casefold() in coded
        return stated or (tokens.is_gap(word) and word not in answers)

    def count(rows: Mask) -> int:
        return table.count(rows if inside is None else rows & inside)

    numbers, positions = cells.numbers, None
    texts: dict[str, int] = {}
    gaps: Counter[str] = Counter()
    empty = np.isnan(numbers)
    if cells.positions is not None:
        words = [tokens.tidy(word) for word in cells.words]
        gappy = np.array([is_gap(word) for word in words], dtype=bool)
        worded = cells.positions >= 0
        empty &= ~worded
        for i in np.flatnonzero(gappy):
            gaps[words[i]] += count(cells.positions == i)
        spelled = _spelled(table, cells, name, spec, words, gappy)
        if not np.isnan(spelled).all():
            numbers = np.where(worded, spelled[cells.positions], numbers)
        textual = np.flatnonzero(np.isnan(spelled) & ~gappy)
        if len(textual):
            lookup = np.full(len(words) + 1, -1)
            lookup[textual] = [texts.setdefault(words[i], len(texts)) for i in textual]
            positions = lookup[cells.positions]
    gaps[""] += count(empty)

    for stated in stated_numbers(spec, name):
        if single(stated) != stated:
            numbers = np.where(numbers == single(stated), stated, numbers)
    labelled = [code for code, label in cells.labels.items() if label.strip() and is_gap(tokens.tidy(label))]
    for code in dict.fromkeys(gap_numbers(spec, name) + labelled):
        gaps[spell_value(code)] += count(numbers == code)
        numbers = np.where(numbers == code, np.nan, numbers)

    absent = np.isnan(numbers) if positions is None else np.isnan(numbers) & (positions < 0)
    return Values(numbers, list(texts), positions, absent, dict(sorted((+gaps).items())))


def _spelled(table: Table, cells: Cells, name: str, spec: Spec, words: list[str], gappy: Mask) -> Floats:
    """The number that each word spells, or NaN."""
    named = spec.kinds.get(name) == "categorical"
    answers = {level for level in spec.levels.get(name, ()) if isinstance(level, str)}
    open_words = ["" if gap or w in answers else w for w, gap in zip(words, gappy.tolist(), strict=True)]
    try:
        spelled = np.array(tokens.numbers(open_words, table.decimal_marks), dtype=float)
    except tokens.AmbiguousNumber as ambiguous:
        if named:
            return np.array([math.nan if "," in word else tokens.number(word) for word in open_words])
        raise table.fault(
            np.asarray(cells.positions == ambiguous.position),
            f"{spell(name)} holds {spell_value(words[ambiguous.position])}, which is ambiguous: the data do "
            "not settle whether the decimal mark is a comma or a point. Save the numbers with decimal points "
            f"and no thousands separators or, if they are names, declare `categorical {spell(name)}`.",
        ) from None
    if named:
        # As codes, 250.1 and 250.10, or 01 and 1, are different levels.
        spellings = set(zip(spelled, map(tokens.identity, open_words), strict=True))
        clashes = [number for number, n in Counter(number for number, _ in spellings).items() if n > 1]
        spelled[np.isin(spelled, clashes)] = np.nan
    return spelled
