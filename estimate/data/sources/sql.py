"""Builds the SQL that reads or counts rows, and turns its results into Tables.

The queries run on a view `scan`, whose columns are called c0, c1 and so on, so no name from the user enters
the SQL. DuckDB parses only plain numbers. Every other cell comes back as text, for `tokens` to interpret.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from string import digits

import numpy as np
import pyarrow as pa

from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.doubts import CUSTOMARY
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.data.sources.arrow import cells_of, floats, taken
from mgraph.estimate.data.sources.base import Summed, Tally
from mgraph.estimate.data.table import Cells, Spread, Table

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
    verbatim: Collection[int]  # text columns in which DuckDB parses no numbers
    empty_test: Collection[int]  # a row is skipped if it is empty in all of these columns

    @property
    def columns(self) -> set[int]:
        return {*self.positions.values(), *self.empty_test}

    def parses_numbers(self, position: int) -> bool:
        """Whether this is a text column in which DuckDB parses the plain numbers."""
        return position not in self.numeric and position not in self.verbatim

    def number(self, i: int) -> str:
        """Returns SQL for the cell as a number, which is null unless the cell is a plain number."""
        if i in self.numeric:
            return f"c{i}::DOUBLE"
        if i in self.verbatim:
            return "NULL::DOUBLE"
        return f"if({_false_number(i)}, NULL, try_cast(c{i} AS DOUBLE))"

    def empty(self) -> str:
        return " AND ".join(map(self._empty, self.empty_test)) or "false"

    def _empty(self, i: int) -> str:
        if i in self.numeric:
            return f"(c{i} IS NULL OR isnan(c{i}::DOUBLE))"
        # Trimming is slow, and most cells start with a printable ASCII character.
        padded = f"trim(c{i}, {literal(tokens.PADDING)}) = ''"
        printable = f"ascii(c{i}) BETWEEN 33 AND 126"
        return f"(CASE WHEN c{i} IS NULL THEN true WHEN {printable} THEN false ELSE {padded} END)"


def _false_number(i: int) -> str:
    """Returns SQL that detects text such as 1_2 and +-1, which DuckDB would cast to a number."""
    return f"(contains(c{i}, '_') OR contains(c{i}, '+-'))"


def rows_query(scan: Scan) -> str:
    used = sorted(set(scan.positions.values()))
    parsed = [i for i in used if scan.parses_numbers(i)]
    inner = [
        f"{scan.empty()} AS empty",
        *(f"c{i}" for i in used),
        *(f"try_cast(c{i} AS DOUBLE) AS x{i}" for i in parsed),
    ]
    outer = [
        f"x{i}, if(isfinite(x{i}) AND NOT {_false_number(i)}, NULL, c{i}) AS c{i}" if i in parsed else f"c{i}"
        for i in used
    ]
    selected = ", ".join(["empty::DOUBLE AS empty", *outer])
    return f"SELECT {selected} FROM (SELECT {', '.join(inner)} FROM scan)"


def rows_table(origin: str, scan: Scan, result: pa.Table, place: Callable[[int], str]) -> Table:
    kept = np.flatnonzero(floats(result["empty"]) == 0)
    skipped = result.num_rows - len(kept)
    rows = taken(result, kept) if skipped else result

    def cells(name: str, verbatim: bool = False) -> Cells:
        i = scan.positions[name]
        found = cells_of(rows[f"c{i}"], verbatim)
        if not scan.parses_numbers(i):
            return found
        numbers = floats(rows[f"x{i}"])
        if not found.words or found.positions is None:
            return Cells(numbers)
        return replace(found, numbers=np.where(found.positions < 0, numbers, np.nan))

    return Table(origin, len(kept), cells, lambda row: place(int(kept[row])), skipped)


class Counting:
    """Computes several tallies in one query, with a grouping set for each.

    Beside its keys, a group has n rows, and the sums w of the weights and q of their squares. If d is the
    distance of summed column i from its centre, a{i} sums w d, b{i} sums w^2 d, and s{i} sums w^2 d^2.
    """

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
        # If the tested columns are all grouping keys, test each group for emptiness instead of each row.
        tested = {f"c{i}" for i in scan.empty_test}
        self._test_groups = bool(tested) and all(map(tested.issubset, self._sets))

    def query(self) -> str:
        w = "1" if self._weights is None else f"coalesce(y{self._scan.positions[self._weights]}, 1)"
        terms = {"n": "1"} if self._weights is None else {"n": "1", "w": w, "q": f"{w} * {w}"}
        extremes = []
        for i, how in self._summed.items():
            deviation = f"{w} * (y{i} - {literal(how.centre)})"
            terms |= {f"a{i}": deviation, f"s{i}": f"{deviation} * {deviation}"}
            terms |= {} if self._weights is None else {f"b{i}": f"{w} * {deviation}"}
            extremes += [f"min(y{i}) AS low{i}", f"max(y{i}) AS high{i}"]
        sums = [f"sum({term})::DOUBLE AS {name}" for name, term in terms.items()] + extremes
        shown = {"empty": f"{self._empty} AS empty"} if self._test_groups else {}
        keys = ", ".join(shown.get(key, key) for key in self.keys)
        sets = [[key for key in keys if key not in shown] for keys in self._sets]
        # A constant column in each grouping set tells which tally a result row belongs to.
        tags = [f"t{k}" for k in range(len(sets))] if len(sets) > 1 else []
        rows = self._rows(*(f"{k}::SMALLINT AS {tag}" for k, tag in enumerate(tags)))
        groups = ", ".join(f"({', '.join(tags[k : k + 1] + keys)})" for k, keys in enumerate(sets))
        which = f"coalesce({', '.join([*tags, '0'])})::DOUBLE AS tally"
        return f"SELECT {keys}, {', '.join(sums)}, {which} FROM {rows} GROUP BY GROUPING SETS ({groups})"

    def merge_query(self, columns: Iterable[str]) -> str:
        """Returns the query that merges several results of `query`, concatenated as `scan`."""
        keys = [*self.keys, "tally"]
        functions = {"low": "min", "high": "max"}
        sums = [f"{functions.get(c.rstrip(digits), 'sum')}({c}) AS {c}" for c in columns if c not in keys]
        return f"SELECT {', '.join(keys + sums)} FROM scan GROUP BY ALL"

    def tables(self, origin: str, result: pa.Table, locate: Callable[[str], str]) -> list[Table]:
        """Splits the result by tally. `locate` runs a query for a group's first row and says where it is."""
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
        """Returns a subquery that adds columns to `scan` for each summed or weight column i.

        y{i} is the number if it can be summed. Otherwise k{i} is the text, to group by. band{i} is the bin.
        """
        first = ["*", *extra, *(f"{self._scan.number(i)} AS x{i}" for i in self._parsed)]
        first += [] if self._test_groups else [f"{self._empty} AS empty"]
        second = ["*", *(f"{_summable(f'x{i}', how)} AS y{i}" for i, how in self._parsed.items())]
        third = ["*", *(f"if(y{i} IS NULL, coalesce(c{i}::VARCHAR, ''), NULL) AS k{i}" for i in self._parsed)]
        for i, how in self._parsed.items():
            if how.edges:
                passed = (f"(y{i} >= {literal(edge)})::INT" for edge in how.edges)
                third.append(f"{' + '.join(passed)} AS band{i}")
        rows = "scan"
        for columns in (first, second, third):
            rows = f"(SELECT {', '.join(columns)} FROM {rows})"
        return rows

    def _table(self, origin: str, tally: Tally, rows: pa.Table, locate: Callable[[str], str]) -> Table:
        positions = self._scan.positions
        weighted = self._weights is not None
        weights, squares, counts = (floats(rows[name]) for name in ("wqn" if weighted else "nnn"))
        design = SurveyDesign(weights, squares, counts)
        numbers, spreads = {}, {}
        for name, how in tally.summed.items():
            i = positions[name]
            total, second, low, high = (floats(rows[f"{part}{i}"]) for part in ("a", "s", "low", "high"))
            first = floats(rows[f"b{i}"]) if weighted else total
            shift = np.divide(total, design.weights, out=np.zeros(len(total)), where=design.weights > 0)
            numbers[name] = np.clip(how.centre + shift, low, high)
            varies = high > low
            second = np.where(varies, second - shift * (2 * first - shift * design.squares), 0)
            spreads[name] = Spread(np.where(varies, first - shift * design.squares, 0), second, low, high)

        def cells(name: str, verbatim: bool = False) -> Cells:
            if name in tally.keys:
                return cells_of(rows[f"c{positions[name]}"], verbatim)
            words = cells_of(rows[f"k{positions[name]}"])
            assert words.positions is not None
            return replace(words, numbers=np.where(words.positions < 0, numbers.get(name, 1.0), np.nan))

        def place(row: int) -> str:
            keys = [key for key in self._keys(tally) if key != "empty" or not self._test_groups]
            group = {key: rows[key][row].as_py() for key in keys}
            match = " AND ".join(
                f"{key} IS NULL" if value is None else f"{key} = cast_to_type({literal(str(value))}, {key})"
                for key, value in group.items()
            )
            numbered = f"(SELECT *, row_number() OVER () - 1 AS i FROM {self._rows()})"
            return locate(f"SELECT min(i) FILTER ({match}) AS first, count(*) AS n FROM {numbered}")

        return Table(origin, rows.num_rows, cells, place, design=design, spreads=spreads)


def _summable(x: str, how: Summed) -> str:
    """Returns SQL for the number, or null if it is huge, out of range, or perhaps a code for a gap."""
    # DuckDB orders NaN above every number, so NaN counts as huge.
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
