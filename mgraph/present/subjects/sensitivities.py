"""Bounds, and how an estimate moves with what is assumed of the missing values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mgraph.model.derivation import Verdict
from mgraph.model.diagnostics import SensitivityAnalysis, SensitivityRow
from mgraph.model.estimate import Row
from mgraph.present.blocks import (
    Document,
    Figures,
    Heading,
    Paragraph,
    Picture,
    cell,
    decimals_for,
    items,
    rounded,
    table,
)
from mgraph.present.subjects import results
from mgraph.present.words import sentence

if TYPE_CHECKING:
    from mgraph.present.records import Record

_CURVES_SHOWN = 6


def document(found: SensitivityAnalysis, pictures: bool = False) -> Document:
    verdict = [] if found.verdict is Verdict.RECOVERABLE else [Paragraph(f"Verdict: {found.verdict}.")]
    return [Heading(str(found.query)), *verdict, *analysis(found, pictures), *results.columns(found.readings)]


def records(found: SensitivityAnalysis) -> list[Record]:
    rows = [
        row._asdict()
        | {
            "curve": [point._asdict() for point in row.curve],
            "tipping": row.tipping and row.tipping._asdict(),
        }
        for row in found.rows
    ]
    return [
        {
            "query": str(found.query),
            "verdict": str(found.verdict),
            "rows": rows,
            "bounds": found.bounds,
            "delta": found.delta,
            "variable": found.variable,
            "method": found.method,
            "n": found.size,
            "columns": [reading._asdict() for reading in found.readings],
            "assumptions": list(found.assumptions),
            "warnings": found.warnings,
        }
    ]


def analysis(found: SensitivityAnalysis, pictures: bool) -> Document:
    blocks: Document = [Paragraph(sentence(found.bounds))]
    if any(row.lower is not None or row.upper is not None for row in found.rows):
        rows = [[*results.levels(found.index, row.at), *_bounds(row), cell(row.sharp)] for row in found.rows]
        blocks += table("", [*found.index, "lower bound", "upper bound", "sharp"], rows)
    blocks += [Paragraph(sentence(found.delta))] if found.delta else []
    curved = [row for row in found.rows if row.curve]
    for row in curved[:_CURVES_SHOWN]:
        blocks += _picture(found, row) if pictures else _curve(row)
    if rest := len(curved[_CURVES_SHOWN:]):
        blocks.append(
            Paragraph(f"`mgraph sensitivity --format csv` also has the curves of the other {rest:,}.")
        )
    tips = [(results.place(row.at), row.tipping.sentence) for row in found.rows if row.tipping]
    blocks += items("Tipping point", (f"{place}: {said}" if place else said for place, said in tips))
    if curved and found.method:
        blocks.append(Paragraph(f"Method: {sentence(found.method)}"))
    blocks += items("Besides delta, it assumes", found.assumptions)
    return blocks + results.cautions(found.query, found.warnings)


def _bounds(row: SensitivityRow) -> list[Figures]:
    decimals = decimals_for(max(abs(row.lower or 0), abs(row.upper or 0)))
    return [rounded(row.lower, decimals), rounded(row.upper, decimals)]


def _points(row: SensitivityRow) -> list[Row]:
    return [Row({}, *point[1:]) for point in row.curve]


def _curve(row: SensitivityRow) -> Document:
    deltas = [Figures(f"{point.delta:zg}") for point in row.curve]
    rows = [(delta, *cells[:2]) for delta, cells in zip(deltas, results.figures(_points(row)), strict=True)]
    return table(results.place(row.at), ["delta", "estimate", "95% interval"], rows)


def _picture(found: SensitivityAnalysis, row: SensitivityRow) -> Document:
    from mgraph.present.pictures.canvas import inline_svg
    from mgraph.present.pictures.plots import curve_plot

    name = results.place(row.at) or str(found.query)
    svg = curve_plot(row.curve, row.tipping, name, found.axis or "delta")
    return [Picture(inline_svg(svg), f"{name}: the estimate and its 95% interval along delta.")]
