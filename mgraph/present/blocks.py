"""A document is a list of plain blocks. Their strings are text: each format escapes them its own way."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from mgraph.model.nodes import Value

if TYPE_CHECKING:
    from sympy import Expr


class Heading(NamedTuple):
    text: str
    level: int = 1


class Paragraph(NamedTuple):
    text: str


class Caution(NamedTuple):
    """A warning: the command line sends it to stderr."""

    text: str


class Items(NamedTuple):
    title: str
    items: Sequence[str]


class Figures(str):
    """Numbers already rounded for a table: aligned to the right."""

    __slots__ = ()


class TableBlock(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(cell, Figures) for cell in column) for column in zip(*self.rows, strict=True)]


class Equation(NamedTuple):
    left: Expr
    right: Expr
    reason: str = ""


class Equations(NamedTuple):
    title: str
    lines: Sequence[Equation]
    numbered: bool = False


class Code(NamedTuple):
    text: str


class Picture(NamedTuple):
    """A drawing of our own, which only HTML shows."""

    svg: str
    caption: str


Block: TypeAlias = Heading | Paragraph | Caution | Items | TableBlock | Equations | Code | Picture
Document: TypeAlias = list[Block]

NO_NUMBER = Figures("n/a")


def items(title: str, lines: Iterable[object]) -> Document:
    """A list without repeats, or nothing if it is empty."""
    distinct = list(dict.fromkeys(map(str, lines)))
    return [Items(title, distinct)] if distinct else []


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Value | None]]) -> Document:
    """A table of plain values, or nothing if it is empty."""
    cells = [[cell(value) for value in row] for row in rows]
    return [TableBlock(title, header, cells)] if cells else []


def cell(value: Value | None) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is not None and float(value).is_integer() and abs(value) < 1e15:
        return Figures(int(value))
    return rounded(value, decimals_for(value))


def level(value: Value) -> str:
    """A level of a variable, in full."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def decimals_for(value: float | None, se: float | None = None) -> int:
    """Enough decimals to show three digits of a value, or two of its standard error."""
    size = abs(value) if value and math.isfinite(value) else 1.0
    usual = min(3, max(0, 3 - math.floor(math.log10(size))))
    if se and math.isfinite(se) and se > 1e-9 * size:
        return max(usual, 1 - math.floor(math.log10(se)))
    return max(usual, 1 - math.floor(math.log10(size)))


def rounded(value: float | None, decimals: int) -> Figures:
    if value is None or math.isnan(value):
        return NO_NUMBER
    if decimals > 6 or abs(value) >= 1e15:
        return Figures(f"{value:.3g}")
    return Figures(f"{value:z.{decimals}f}")


def share(part: int, whole: int) -> Figures:
    """A percentage that is 0 or 100 only if it is so exactly."""
    shown = f"{part / whole:.1%}"
    if 0 < part < whole and shown in ("0.0%", "100.0%"):
        shown = "< 0.1%" if shown == "0.0%" else "> 99.9%"
    return Figures(shown)


def interval(low: float | None, high: float | None, decimals: int) -> Figures:
    if low is None and high is None:
        return NO_NUMBER
    return Figures(f"{rounded(low, decimals)} to {rounded(high, decimals)}")
