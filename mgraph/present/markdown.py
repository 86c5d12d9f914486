"""A document as Markdown, with formulas between dollar signs."""

from __future__ import annotations

import re

from mgraph.present.blocks import (
    Block,
    Caution,
    Code,
    Document,
    Equations,
    Figures,
    Heading,
    Items,
    Paragraph,
    TableBlock,
)
from mgraph.present.terminal import printable

# An underscore inside a word marks nothing, nor does the head of an arrow.
_MARKUP = re.compile(r"[\\`*\[\]<|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+>=](?!\d)|(?<=^\d)[.)](?= )")


def render(document: Document) -> str:
    return "\n\n".join(filter(None, map(_block, document)))


def _escaped(text: str) -> str:
    return text if isinstance(text, Figures) else _MARKUP.sub(r"\\\g<0>", printable(text))


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * (level + 1)} {_escaped(text)}"
        case Paragraph(text):
            return _escaped(text)
        case Caution(text):
            return f"> **Warning:** {_escaped(text)}"
        case Items(title, items):
            return _title(title) + "\n".join(f"- {_escaped(item)}" for item in items)
        case TableBlock(title, header, rows):
            rule = ["--:" if right else ":--" for right in block.numeric]
            lines = [map(_escaped, header), rule, *(map(_escaped, row) for row in rows)]
            return _title(title) + "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Equations():
            return _equations(block)
        case Code(text):
            return "\n".join("    " + printable(line) for line in text.splitlines())
    return ""


def _title(title: str) -> str:
    return f"**{_escaped(title)}**\n\n" if title else ""


def _equations(block: Equations) -> str:
    from mgraph.model.notation import latex_lines

    lines = []
    for number, line in enumerate(block.lines, 1):
        lead = f"{number}. " if block.numbered else "- "
        reason = f" ({_escaped(line.reason)})" if line.reason else ""
        equation = " = ".join(latex_lines(side)[0] for side in (line.left, line.right))
        lines.append(f"{lead}${printable(equation)}${reason}")
    return _title(block.title) + "\n".join(lines)
