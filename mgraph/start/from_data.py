"""A starting .mg file that states what the data show, and asks for what they cannot."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from mgraph.errors import MGraphError, suggestion
from mgraph.estimate.data.profile import ColumnProfile, profile
from mgraph.estimate.data.tokens import fold
from mgraph.grammar.statements import MAX_VARIABLES
from mgraph.model.nodes import Indicator, declarable, spell, spell_value
from mgraph.present.blocks import share
from mgraph.present.terminal import printable
from mgraph.present.words import counted, reading_row

_QUESTIONS = """\
# The data cannot answer the questions below: you must. An absent edge is an assumption, and as there are no
# edges yet, this file now claims that nothing causes anything and that all gaps are completely random.

# 1. What causes what? Write an edge for each direct cause that you cannot rule out.
#      CAUSE -> EFFECT
#      order FIRST, SECOND, THIRD      each may cause all the later ones
#      related ONE, OTHER              they may share a cause that you did not measure

# 2. Why are values missing? R_X is 1 where X is missing. Write an edge into it from each possible cause.
{gaps}

# 3. Was the sample weighted, stratified or clustered?
#      design weights COLUMN, strata COLUMN, cluster COLUMN

# 4. What do you want to know?
#      query P(ONE | OTHER)
#      query E[OUTCOME]
#      query ATE(TREATMENT -> OUTCOME)
#      query linear(OUTCOME ~ ONE + OTHER)"""
_GAPS = """\
#    Could a value bear on its own absence?
#      {name} -> {indicator}
#    Could something unmeasured cause gaps in several columns? That can change a verdict.
#      related R_ONE, R_OTHER
#    Is a blank no gap at all, but a question that did not apply?
#      applies {name} if CONDITION = "yes\""""
_GAPPY_SHOWN = 12


def from_data(data: Any, columns: Sequence[str] | None = None) -> str:
    """The text of the file, for all the columns of a path or a frame, or for those named."""
    size, found, complete = profile(data)
    origin = os.fsdecode(data) if isinstance(data, str | os.PathLike) else "the data"
    if columns is not None:
        found = _chosen(found, columns, origin)
    rows = ("" if complete else "the first ") + counted(size, "row")
    lines = [
        printable(f"# A starting point from {origin}: {rows}, {counted(len(found), 'column')}."),
        "# Delete the columns that play no part. Keep those that may explain why values are missing.",
        "",
    ]
    seen: set[str] = set()
    gappy = []
    for column in found:
        name = " ".join(column.name.split())
        if unfit := _unfit(column, name, size, seen):
            lines += _comment(f"{spell(name)} is left out: {unfit}")
            continue
        seen.add(fold(name))
        lines += _declaration(column, name, size)
        gappy += [name] * bool(column.reading and column.reading.gaps)
    return "\n".join([*lines, "", _questions(gappy)])


def _chosen(found: Sequence[ColumnProfile], names: Sequence[str], origin: str) -> tuple[ColumnProfile, ...]:
    known = {fold(column.name): column for column in found}
    for name in names:
        if fold(name) not in known:
            near = suggestion(name.strip(), (column.name for column in found))
            raise MGraphError(f"{origin} has no column {spell(name.strip())}.{near}")
    return tuple(known[name] for name in dict.fromkeys(map(fold, names)))


def _unfit(column: ColumnProfile, name: str, size: int, seen: set[str]) -> str:
    if not name.isprintable():
        return "its name holds a control character."
    if fold(name) in seen:
        return "its name differs from another's only in case."
    if len(seen) == MAX_VARIABLES:
        return "the graph is full. Name proxies with a pattern."
    if column.reading and sum(column.reading.gaps.values()) == size:
        return "it is all gaps."
    if column.reading and len(column.reading.levels) == size > 20:
        return "it differs in every row, like an identifier."
    return ""


def _declaration(column: ColumnProfile, name: str, size: int) -> Iterator[str]:
    if column.reading is None:
        yield from _comment(f"{spell(name)} needs your word. {' '.join(column.notes)}")
        return
    gaps = sum(column.reading.gaps.values())
    _, kind, tokens = reading_row(column.reading)
    said = textwrap.shorten(kind, 70, placeholder=" ...") + (
        f"; {share(gaps, size)} gaps: {tokens}" if gaps else ""
    )
    statement = f"{'missing' if gaps else 'observed'} {declarable(name)}"
    yield printable(f"{statement:<27} # {said}")
    if column.codes:
        codes = ", ".join(map(spell_value, column.codes))
        yield f"#   Is {codes} a code for a gap? If so, replace the line above with:"
        yield f"#   missing {declarable(name)} as {codes}"
    else:
        yield from (line for note in column.notes for line in _comment(note))


def _questions(gappy: Sequence[str]) -> str:
    if not gappy:
        return _QUESTIONS.format(gaps="#    No column has blank cells, so look for codes that mean a gap.")
    edges = [f"#      {{CAUSE, CAUSE}} -> {spell(Indicator(name))}" for name in gappy[:_GAPPY_SHOWN]]
    edges += ["#      ... and so on, for each column declared missing"] * (len(gappy) > _GAPPY_SHOWN)
    more = _GAPS.format(name=declarable(gappy[0]), indicator=spell(Indicator(gappy[0])))
    return _QUESTIONS.format(gaps="\n".join([*edges, more]))


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(text), 110, initial_indent="# ", subsequent_indent="#   ")
