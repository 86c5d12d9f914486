"""Finding the study's columns in the header of the data."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from mgraph.errors import DataError, suggestion
from mgraph.estimate.data import limits, tokens
from mgraph.estimate.data.tokens import fold
from mgraph.model.nodes import Pattern, spell, spell_value
from mgraph.model.spec import Spec

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.I)


def wanted_names(spec: Spec) -> list[str]:
    """The names and Patterns that must have columns."""
    return [*spec.graph.measured, *filter(None, spec.design)]


def header_row(rows: Sequence[Sequence[str]], wanted: Iterable[str], roughly: bool = False) -> int:
    """Which row is the header: the first with most of the study's names, else the first full one.

    `roughly` says that the rows may be split in too many places, as at decimal commas.
    """
    names = {fold(name) for name in wanted}
    named = [len(names.intersection(map(fold, row))) if names else 0 for row in rows]
    filled = [_filled(row) for row in rows]
    best = max(range(len(rows)), key=lambda i: (named[i], min(filled[i], 2), -i))
    # One name may be a mere value, under a header that misspells it.
    fullest = not best or filled[best - 1] == 0 or max(filled[:best]) < filled[best]
    if named[best] > 1 or (named[best] and fullest):
        return best
    most = max(filled)
    enough = max(min(2, most), most // 2 if roughly else most - most // 4)
    return next(i for i, count in enumerate(filled) if count >= enough)


def _filled(row: Sequence[str]) -> int:
    cells = [bool(tokens.tidy(cell)) for cell in row]
    return sum(cells) + (any(cells) and not cells[0])  # the column of row names may be unnamed


def refuse_totals(origin: str, last_rows: Sequence[Sequence[str]]) -> None:
    """A closing row of totals would pass for an observation."""
    rows = [row for row in last_rows if any(map(tokens.tidy, row))]
    for i, cell in enumerate(rows[-1] if len(rows) > 1 else ()):
        if _TOTAL.fullmatch(tokens.tidy(cell)) and not any(cell in row[i : i + 1] for row in rows[:-1]):
            raise DataError(
                f"{origin}: the last row is marked {spell_value(cell)}, so it is no observation. Delete it."
            )
        if tokens.tidy(cell):
            break


def require_same_columns(
    file: str, header: Sequence[str], other_file: str, other_header: Sequence[str]
) -> None:
    """A column that one file of a glob lacks would be read as gaps."""
    ours, theirs = Counter(map(fold, header)), Counter(map(fold, other_header))
    if odd := sorted((ours - theirs) + (theirs - ours)):
        differing = ", ".join(map(spell, odd[:5]))
        raise DataError(f"{other_file} and {file} do not have the same columns: they differ in {differing}.")


class Names:
    """Where each of the study's columns is. Letter case and stray spaces do not matter."""

    def __init__(self, origin: str, header: Sequence[str], spec: Spec) -> None:
        limits.enforce(origin, len(header), limits.COLUMNS, "columns")
        self._origin = origin
        self._design = spec.design
        self._header = [tokens.tidy(name) for name in header]
        self._folded: dict[str, list[int]] = defaultdict(list)
        for i, name in enumerate(self._header):
            self._folded[fold(name)].append(i)
        self._refuse_duplicates()
        wanted = wanted_names(spec)
        self.positions = {name: self._find(name) for name in wanted if not isinstance(name, Pattern)}
        self.matches: dict[str, tuple[str, ...]] = {}
        hidden = {fold(name) for name in spec.graph.latent}
        taken = set(self.positions.values())
        free = {n: i for i, n in enumerate(self._header) if n and i not in taken and fold(n) not in hidden}
        for pattern in wanted:
            if isinstance(pattern, Pattern):
                self._match(pattern, free)
        proxies = [name for block in spec.proxies for name in block.columns]
        self.proxies = {column for name in proxies for column in self.matches.get(name, [name])}
        self.gappy = self.proxies | spec.graph.missing
        covered = {self.positions[name] for name in self.gappy if name in self.positions}
        self.all_gappy = all(i in covered for i, name in enumerate(self._header) if name)

    def _refuse_duplicates(self) -> None:
        first: dict[str, int] = {}
        for i, name in enumerate(self._header):
            if name and first.setdefault(name, i) != i:
                raise DataError(
                    f"{self._origin}: duplicate header: columns {first[name] + 1} and {i + 1} are both "
                    f"called {spell(name)}. Rename one."
                )

    def _find(self, name: str) -> int:
        found = self._folded.get(fold(name), [])
        if len(found) > 1:
            found = [i for i in found if self._header[i] == name] or found
        if len(found) > 1:
            twins = " and ".join(spell(self._header[i]) for i in found)
            raise DataError(f"{self._origin}: {spell(name)} could be either of the columns {twins}.")
        if not found:
            near = suggestion(name, self._header) or self._known()
            hidden = f" If it is not measured, declare `latent {spell(name)}`." * (name not in self._design)
            raise DataError(f"{self._origin} has no column {spell(name)}.{near}{hidden}")
        return found[0]

    def _match(self, pattern: Pattern, free: dict[str, int]) -> None:
        matches = tuple(name for name in free if pattern.matches(name))
        if not matches:
            raise DataError(
                f"{self._origin}: no column matches the proxies {pattern}, leaving aside the graph's other "
                f"nodes and the design.{self._known()}"
            )
        if shared := [name for name in matches if name in self.positions]:
            raise DataError(
                f"{self._origin}: {spell(shared[0])} matches {pattern} and another pattern of proxies."
            )
        self.matches[pattern] = matches
        self.positions.update((name, free[name]) for name in matches)

    def _known(self) -> str:
        names = [spell(name[:60]) for name in self._header if name]
        return f" Its columns are {', '.join(names[:12])}{', ...' if names[12:] else '.'}" if names else ""
