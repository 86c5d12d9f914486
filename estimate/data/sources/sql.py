"""The SQL that reads rows or counts them, and the Tables that its results make.

It runs on a view `scan`, whose columns are called c0, c1 and so on: no name from the user enters it. DuckDB
parses only plain numbers. Every other cell comes back as a word, for the rule in `tokens`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.doubts import CUSTOMARY
from mgraph.estimate.data.sources.arrow import cells_of, floats, taken
from mgraph.estimate.data.sources.base import Summed, Tally
from mgraph.estimate.data.table import Cells, Spread, Table
from mgraph.estimate.sample import Units

_WEIGHT = Summed(0.0, within=(0.0, np.inf))


def literal(value: str | float) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else f"'{float(value)!r}'::DOUBLE"


def literals(values: Iterable[str | float]) -> str:
    return "[" + ", ".join(map(literal, values)) + "]"


@dataclass(frozen=True)
class Scan:
    """How to read the columns of `scan`."""

    positions: Mapping[str, int]
    numeric: Collection[int]  # typed as numbers by the source
    verbatim: Collection[int]  # text that is left to our rule whole
    witnesses: Collection[int]  # a row that is empty in all of these is set aside

    def is_split(self, position: int) -> bool:
        return position not in self.numeric and position not in self.verbatim

    def number(self, i: int) -> str:
        """The cell as a number if it is a plain one, else null."""
        if i in self.numeric:
            return f"c{i}::DOUBLE"
        return "NULL::DOUBLE" if i in self.verbatim else f"if({_odd(i)}, NULL, try_cast(c{i} AS DOUBLE))"

    def empty(self) -> str:
        return " AND ".join(map(self._empty, self.witnesses)) or "false"

    def _empty(self, i: int) -> str:
        if i in self.numeric:
            return f"(c{i} IS NULL OR isnan(c{i}::DOUBLE))"
        # Trimming is slow, and most cells start with a printable ASCII character.
        padded = f"trim(c{i}, {literal(tokens.PADDING)}) = ''"
        printable = f"ascii(c{i}) BETWEEN 33 AND 126"
        return f"(CASE WHEN c{i} IS NULL THEN true WHEN {printable} THEN false ELSE {padded} END)"


def _odd(i: int) -> str:
    """DuckDB would take 1_2 and +-1 for numbers."""
    return f"(contains(c{i}, '_') OR contains(c{i}, '+-'))"


def rows_query(scan: Scan) -> str:
    used = sorted(set(scan.positions.values()))
    split = [i for i in used if scan.is_split(i)]
    inner = [
        f"{scan.empty()} AS empty",
        *(f"c{i}" for i in used),
        *(f"try_cast(c{i} AS DOUBLE) AS x{i}" for i in split),
    ]
    outer = [
        f"x{i}, if(isfinite(x{i}) AND NOT {_odd(i)}, NULL, c{i}) AS c{i}" if i in split else f"c{i}"
        for i in used
    ]
    return (
        f"SELECT {', '.join(['empty::DOUBLE AS empty', *outer])} FROM (SELECT {', '.join(inner)} FROM scan)"
    )


def rows_table(origin: str, scan: Scan, result: pa.Table, place: Callable[[int], str]) -> Table:
    kept = np.flatnonzero(floats(result["empty"]) == 0)
    skipped = result.num_rows - len(kept)
    rows = taken(result, kept) if skipped else result

    def cells(name: str, verbatim: bool = False) -> Cells:
        i = scan.positions[name]
        found = cells_of(rows[f"c{i}"], verbatim)
        if not scan.is_split(i):
            return found
        numbers = floats(rows[f"x{i}"])
        if not found.words or found.positions is None:
            return Cells(numbers)
        return replace(found, numbers=np.where(found.positions < 0, numbers, np.nan))

    return Table(origin, len(kept), cells, lambda row: place(int(kept[row])), skipped)


class Counting:
    """Several tallies as one query, whose columns are keys, sums, least and greatest values."""

    def __init__(self, scan: Scan, tallies: Sequence[Tally], weights: str | None) -> None:
        self._scan = scan
        self._tallies = tallies
        self._weights = weights
        self._summed = {scan.positions[name]: how for tally in tallies for name, how in tally.summed.items()}
        self._parsed = dict(self._summed)
        if weights is not None:
            self._parsed[scan.positions[weights]] = _WEIGHT
        self._sets = [self._keys(tally) for tally in tallies]
        self.keys = list(dict.fromkeys(key for keys in self._sets for key in keys))
        self._empty = f"({scan.empty()})::TINYINT"
        # If rows are counted by the witnesses anyway, it is the cells that are tested, not the rows.
        self._late = all(f"c{i}" in keys for i in scan.witnesses for keys in self._sets) and bool(
            scan.witnesses
        )

    def query(self) -> str:
        w = "1" if self._weights is None else f"coalesce(y{self._scan.positions[self._weights]}, 1)"
        terms = {"n": "1"} if self._weights is None else {"n": "1", "w": w, "q": f"{w} * {w}"}
        ends = []
        for i, how in self._summed.items():
            away = f"{w} * (y{i} - {literal(how.centre)})"
            terms |= {f"a{i}": away, f"s{i}": f"{away} * {away}"}
            terms |= {} if self._weights is None else {f"b{i}": f"{w} * {away}"}
            ends += [f"min(y{i}) AS low{i}", f"max(y{i}) AS high{i}"]
        sums = [f"sum({term})::DOUBLE AS {name}" for name, term in terms.items()] + ends
        keys = ", ".join(
            f"{self._empty} AS empty" if key == "empty" and self._late else key for key in self.keys
        )
        sets = [[key for key in keys if key != "empty" or not self._late] for keys in self._sets]
        marks = [f"t{k}" for k in range(len(sets))] if len(sets) > 1 else []
        rows = self._rows(*(f"{k}::SMALLINT AS {mark}" for k, mark in enumerate(marks)))
        groups = ", ".join(f"({', '.join(marks[k : k + 1] + keys)})" for k, keys in enumerate(sets))
        which = f"coalesce({', '.join([*marks, '0'])})::DOUBLE AS tally"
        return f"SELECT {keys}, {', '.join(sums)}, {which} FROM {rows} GROUP BY GROUPING SETS ({groups})"

    def merging(self, columns: Iterable[str]) -> str:
        """The query that merges results of `query`, stacked as `scan`."""
        keys = [*self.keys, "tally"]
        functions = {"low": "min", "high": "max"}
        sums = [
            f"{functions.get(c.rstrip('0123456789'), 'sum')}({c}) AS {c}" for c in columns if c not in keys
        ]
        return f"SELECT {', '.join(keys + sums)} FROM scan GROUP BY ALL"

    def tables(self, origin: str, result: pa.Table, locate: Callable[[str], str]) -> list[Table]:
        """`locate` runs a query for the first row of a cell, and the number of rows, and names the place."""
        which, empty, counts = (floats(result[name]) for name in ("tally", "empty", "n"))
        tables = []
        for k, tally in enumerate(self._tallies):
            kept = (which == k) & (empty == 0)
            rows = result if kept.all() else taken(result, np.flatnonzero(kept))
            table = self._table(origin, tally, rows, locate)
            tables.append(replace(table, skipped=int(counts[(which == k) & ~kept].sum())))
        return tables

    def _keys(self, tally: Tally) -> list[str]:
        positions = self._scan.positions
        parsed = [positions[name] for name in (*tally.summed, self._weights) if name is not None]
        keys = [f"c{i}" for i in sorted({positions[name] for name in tally.keys})] + [f"k{i}" for i in parsed]
        return ["empty", *keys, *(f"band{i}" for i in parsed if self._parsed[i].edges)]

    def _rows(self, *extra: str) -> str:
        """Each row with y, its number where that is summed, else k, its word; and the band of its bins."""
        first = ["*", *extra, *(f"{self._scan.number(i)} AS x{i}" for i in self._parsed)]
        first += [] if self._late else [f"{self._empty} AS empty"]
        second = ["*", *(f"{_summable(f'x{i}', how)} AS y{i}" for i, how in self._parsed.items())]
        third = ["*", *(f"if(y{i} IS NULL, coalesce(c{i}::VARCHAR, ''), NULL) AS k{i}" for i in self._parsed)]
        for i, how in self._parsed.items():
            if how.edges:
                third.append(
                    " + ".join(f"(y{i} >= {literal(edge)})::INT" for edge in how.edges) + f" AS band{i}"
                )
        rows = "scan"
        for columns in (first, second, third):
            rows = f"(SELECT {', '.join(columns)} FROM {rows})"
        return rows

    def _table(self, origin: str, tally: Tally, rows: pa.Table, locate: Callable[[str], str]) -> Table:
        positions = self._scan.positions
        counts = floats(rows["n"])
        weighted = self._weights is not None
        units = (
            Units(floats(rows["w"]), floats(rows["q"]), counts) if weighted else Units(counts, counts, counts)
        )
        numbers, spreads = {}, {}
        for name, how in tally.summed.items():
            i = positions[name]
            total, second, low, high = (floats(rows[f"{part}{i}"]) for part in ("a", "s", "low", "high"))
            first = floats(rows[f"b{i}"]) if weighted else total
            shift = np.divide(total, units.weights, out=np.zeros(len(total)), where=units.weights > 0)
            numbers[name] = np.clip(how.centre + shift, low, high)
            varies = high > low
            second = np.where(varies, second - shift * (2 * first - shift * units.squares), 0)
            spreads[name] = Spread(np.where(varies, first - shift * units.squares, 0), second, low, high)

        def cells(name: str, verbatim: bool = False) -> Cells:
            if name in tally.keys:
                return cells_of(rows[f"c{positions[name]}"], verbatim)
            words = cells_of(rows[f"k{positions[name]}"])
            assert words.positions is not None
            return replace(words, numbers=np.where(words.positions < 0, numbers.get(name, 1.0), np.nan))

        def place(row: int) -> str:
            cell = {key: rows[key][row].as_py() for key in self._keys(tally)[self._late :]}
            match = " AND ".join(
                f"{key} IS NULL" if value is None else f"{key} = cast_to_type({literal(str(value))}, {key})"
                for key, value in cell.items()
            )
            numbered = f"(SELECT *, row_number() OVER () - 1 AS i FROM {self._rows()})"
            return locate(f"SELECT min(i) FILTER ({match}) AS first, count(*) AS n FROM {numbered}")

        return Table(origin, rows.num_rows, cells, place, units=units, spreads=spreads)


def _summable(x: str, how: Summed) -> str:
    """The number, unless it is huge (as NaN is, to DuckDB), out of range, or perhaps a code for a gap."""
    apart = [f"abs({x}) > {literal(limits.MAGNITUDE)}", *(f"{x} = {literal(number)}" for number in how.apart)]
    if how.within is not None:
        apart.append(f"{x} NOT BETWEEN {literal(how.within[0])} AND {literal(how.within[1])}")
    usual = ""
    if how.usual is not None:
        usual = (
            f"WHEN {x} BETWEEN {literal(how.usual[0])} AND {literal(how.usual[1])} THEN {x} "
            f"WHEN list_contains({literals(sorted(CUSTOMARY))}, {x}) THEN NULL"
        )
    return f"CASE WHEN {x} IS NULL OR {' OR '.join(apart)} THEN NULL {usual} ELSE {x} END"
