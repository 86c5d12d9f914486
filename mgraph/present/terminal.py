"""A document as terminal text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from mgraph.present.blocks import (
    Block,
    Caution,
    Code,
    Document,
    Equations,
    Heading,
    Items,
    Paragraph,
    TableBlock,
)

WIDTH = 110
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def render(document: Document) -> str:
    parts = ("\n".join(_lines(block)) for block in document)
    return "\n\n".join(filter(None, parts))


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that data cannot steer a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text, level):
            yield printable(text)
            yield ("=" if level == 1 else "-") * min(WIDTH, cell_len(text))
        case Paragraph(text):
            yield _wrapped(text)
        case Caution(text):
            yield printable("warning: " + text)
        case Items(title, items):
            yield printable(title + ":")
            yield from (_wrapped(item, "  - ") for item in items)
        case TableBlock():
            yield from _table(block)
        case Equations():
            yield from _equations(block)
        case Code(text):
            yield from ("  " + printable(line) for line in text.splitlines())


def _wrapped(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: TableBlock) -> Iterator[str]:
    if table.title:
        yield printable(table.title + ":")
    rows = [list(map(printable, row)) for row in (table.header, *table.rows)]
    columns = [_padded([row[index] for row in rows], right) for index, right in enumerate(table.numeric)]
    for row in zip(*columns, strict=True):
        yield ("  " + "   ".join(row)).rstrip()


def _padded(cells: list[str], right: bool) -> list[str]:
    width = max(map(cell_len, cells))
    pads = ((cell, " " * (width - cell_len(cell))) for cell in cells)
    return [pad + cell if right else cell + pad for cell, pad in pads]


def _broken(equation: str, indent: int) -> Iterator[str]:
    """Lines that end between terms, and before a sign if they can."""
    line = ""
    for side in re.split(r"(?<=[)\]]) (?=[-+=/] )", equation):
        for term in [side] if indent + len(side) <= WIDTH else re.split(r"(?<=[)\]}]) ", side):
            if line and len(line) + len(term) >= WIDTH:
                yield line
                line = " " * (indent - 1)
            line = f"{line} {term}" if line else term
    yield line


def _equations(block: Equations) -> Iterator[str]:
    from mgraph.model.notation import text_lines

    yield block.title + ":"
    for number, (left, right, reason) in enumerate(block.lines, 1):
        lead = f"  {number}. " if block.numbered else "  "
        yield from _broken(printable(f"{lead}{text_lines(left)[0]} = {text_lines(right)[0]}"), len(lead) + 2)
        if reason:
            yield _wrapped(f"[{reason}]", " " * (len(lead) + 2))
