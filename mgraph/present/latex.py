"""A document as a LaTeX file that compiles as it is. Its tables need only booktabs and longtable."""

from __future__ import annotations

import re
import unicodedata

from sympy import Expr

from mgraph.model.notation import LatexNotation, Scope, TextNotation, escape_latex, text
from mgraph.present.blocks import (
    Block,
    Caution,
    Code,
    Document,
    Equation,
    Equations,
    Figures,
    Heading,
    Items,
    Paragraph,
    TableBlock,
)
from mgraph.present.terminal import printable

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{amsmath,array,booktabs,iftex,longtable}
\ifPDFTeX\usepackage[T1]{fontenc}\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}\fi
\setlength{\parindent}{0pt}\setlength{\parskip}{1ex}\setlength{\LTleft}{0pt}\raggedright"""
_SYMBOLS = {
    "⊥": r"\perp",
    "Σ": r"\Sigma",
    "≥": r"\geq",
    "≤": r"\leq",
    "−": "-",
    "≈": r"\approx",
    "∞": r"\infty",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma"
)
_GREEK += " tau upsilon phi chi psi omega"
_SYMBOLS |= {chr(ord("α") + i): rf"\{name}" for i, name in enumerate(_GREEK.split()) if name != "omicron"}
_PAGE = 90  # characters across


class _Breakable(LatexNotation):
    """Formulas that can run over several lines."""

    space = r"\,\allowbreak "

    def bracketed(self, inner: str) -> str:
        return rf"\bigl[{inner}\bigr]"

    def sum_sign(self, bound: list[str]) -> str:
        rows = [", ".join(bound[start : start + 3]) for start in range(0, len(bound), 3)]
        return r"\sum_{\substack{" + r"\\ ".join(rows) + "}}" if len(rows) > 1 else super().sum_sign(bound)

    def quotient(self, above: list[Expr], below: list[Expr], scope: Scope) -> str:
        printer = LatexNotation if stackable(above, below) else TextNotation
        return printer.quotient(self, above, below, scope)


def stackable(above: list[Expr], below: list[Expr]) -> bool:
    """Whether a fraction is short enough for a line, as a stacked one cannot be broken."""
    return max(sum(len(text(factor)) for factor in side) for side in (above, below)) <= _PAGE


def render(document: Document) -> str:
    body = "\n\n".join(filter(None, map(_block, document)))
    return "\n".join([_PREAMBLE, *_stand_ins(body), r"\begin{document}", "", body, "", r"\end{document}"])


def _escaped(words: str) -> str:
    if isinstance(words, Figures):
        return re.sub(r"(?<!e)-", "$-$", escape_latex(words))
    # Braces stop a leading [ or * being read as an option, and -- or `` being joined.
    return re.sub(r"^[\[*]|([-`',])(?=\1)", r"{\g<0>}", escape_latex(printable(words)))


def _block(block: Block) -> str:
    match block:
        case Heading(words, level):
            return rf"\{'sub' * min(level, 2)}section*{{{_escaped(words)}}}"
        case Paragraph(words):
            return _escaped(words)
        case Caution(words):
            return rf"\textbf{{Warning:}} {_escaped(words)}"
        case Items(title, items):
            return _list(title, "itemize", [_escaped(item) for item in items])
        case TableBlock():
            return _table(block)
        case Equations(title, lines, numbered):
            return _list(title, "enumerate" if numbered else "description", list(map(_equation, lines)))
        case Code(words):
            return "\n".join(rf"\texttt{{{_escaped(line)}}}\par" for line in words.splitlines())
    return ""


def _title(title: str) -> str:
    return rf"\medskip\textbf{{{_escaped(title)}}}\nopagebreak"


def _list(title: str, kind: str, items: list[str]) -> str:
    lines = (rf"  \item {item}" for item in items)
    return "\n".join([_title(title), rf"\begin{{{kind}}}", *lines, rf"\end{{{kind}}}"])


def _equation(line: Equation) -> str:
    left, right = (
        printable(_Breakable().lines(side)[0]).replace(", ", r",\allowbreak ") for side in line[:2]
    )
    reason = rf"\newline {{\small {_escaped(line.reason)}}}" if line.reason else ""
    return rf"$\displaystyle {left} = {right}${reason}"


def _table(table: TableBlock) -> str:
    widths = [max(map(len, column)) + 3 for column in zip(table.header, *table.rows, strict=True)]
    wide = [i for i, width in enumerate(widths) if sum(widths) > _PAGE and width > 22]
    spare = max(0.3, 1 - sum(width for i, width in enumerate(widths) if i not in wide) / _PAGE)
    kinds = ["r" if right else "l" for right in table.numeric]
    for i in wide:
        kinds[i] = rf">{{\raggedright\arraybackslash}}p{{{0.92 * spare / len(wide):.2f}\linewidth}}"
    header, *rows = ("  " + " & ".join(map(_escaped, row)) + r" \\" for row in (table.header, *table.rows))
    if wide:  # a long name may then break at its underscores
        rows = [row.replace(r"\_", r"\_\allowbreak{}") for row in rows]
    title = [_title(table.title)] if table.title else []
    top = [rf"\begin{{longtable}}{{{''.join(kinds)}}}", r"  \toprule", header, r"  \midrule\endhead"]
    return "\n".join([*title, *top, *rows, r"  \bottomrule", r"\end{longtable}"])


def _stand_ins(body: str) -> list[str]:
    """pdfLaTeX stops at a character that it has no glyph for, so each gets a symbol or its code."""
    lines = []
    for mark in sorted(mark for mark in set(body) if not mark.isascii()):
        code = f"{ord(mark):04X}"
        shown = rf"\ensuremath{{{_SYMBOLS[mark]}}}" if mark in _SYMBOLS else f"[U+{code}]"
        declared = rf"\DeclareUnicodeCharacter{{{code}}}{{{shown}}}"
        if mark in _SYMBOLS:
            lines.append(rf"\ifPDFTeX{declared}\else\catcode`{mark}=13\def{mark}{{{shown}}}\fi")
        elif unicodedata.category(mark) != "Cs":
            lines.append(rf"\ifPDFTeX\ifcsname u8:\detokenize{{{mark}}}\endcsname\else{declared}\fi\fi")
    return lines
