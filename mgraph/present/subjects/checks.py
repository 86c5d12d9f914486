"""A graph held against its data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from mgraph.model.diagnostics import CheckFindings, Positivity
from mgraph.model.nodes import spell_all
from mgraph.present.blocks import Caution, Document, Figures, Heading, Paragraph, Picture, items, share, table
from mgraph.present.subjects import results
from mgraph.present.words import counted

if TYPE_CHECKING:
    from mgraph.present.records import Record

T = TypeVar("T")
_SHOWN = 15
_VARIABLES_PLOTTED = 40


def document(check: CheckFindings, pictures: bool = False) -> Document:
    return [
        Heading("Patterns of gaps"),
        *patterns(check, pictures),
        *results.columns(check.readings),
        *([Heading("Positivity"), *positivity(check)] if check.positivity else []),
        Heading("Tests of the graph"),
        *tests(check),
    ]


def records(check: CheckFindings) -> list[Record]:
    rows = [
        {"independence": str(claim), "n": rows, "p": p, "adjusted_p": adjusted, "rejected": rejected}
        for claim, rows, p, adjusted, rejected in check.tests
    ]
    return [
        {
            "n": check.size,
            "patterns": [pattern._asdict() for pattern in check.patterns],
            "positivity": list(map(_positivity_record, check.positivity)),
            "findings": check.findings,
            "suggested_edges": list(map(str, check.edges)),
            "level": check.level,
            "rows": rows,
            "untested": [{"independence": str(claim), "reason": reason} for claim, reason in check.untested],
            "columns": [reading._asdict() for reading in check.readings],
            "warnings": check.warnings,
        }
    ]


def patterns(check: CheckFindings, pictures: bool) -> Document:
    shown, rest = _first(check.patterns, "patterns")
    complete = sum(rows for missing, rows in check.patterns if not missing)
    size = Paragraph(
        f"Of {counted(check.size, 'row')}, {complete:,} ({share(complete, check.size)}) are complete."
    )
    gappy = {name for missing, _ in shown for name in missing}
    if pictures and 0 < len(gappy) <= _VARIABLES_PLOTTED:
        from mgraph.present.pictures.canvas import inline_svg
        from mgraph.present.pictures.plots import pattern_plot

        svg = inline_svg(pattern_plot([name for name in check.variables if name in gappy], shown, check.size))
        return [size, Picture(svg, "The patterns of gaps, with the number of rows that have each."), *rest]
    rows = [
        (Figures(f"{rows:,}"), share(rows, check.size), spell_all(missing) or "nothing")
        for missing, rows in shown
    ]
    return [size, *table("", ["rows", "share", "missing"], rows), *rest]


def positivity(check: CheckFindings, details: bool = True) -> Document:
    blocks: Document = []
    for query, summary, thin, tables, warnings in check.positivity:
        shown, rest = _first(thin, "thin strata")
        blocks += [
            Paragraph(f"{query}: {summary}"),
            *table("", ["thin stratum", "rows", "complete"], shown),
            *rest,
        ]
        if details:
            blocks += results.details([detail._replace(title="") for detail in tables]) + results.cautions(
                query, warnings
            )
    return blocks


def tests(check: CheckFindings) -> Document:
    blocks: Document = [*map(Paragraph, check.findings)]
    shown, rest = _first(check.tests, "tests")
    rows = [(str(claim), rows, _p(p), _p(adjusted), rejected) for claim, rows, p, adjusted, rejected in shown]
    blocks += table("", ["independence", "rows", "p", "adjusted p", "rejected"], rows) + rest
    untested, rest = _first(check.untested, "independences")
    blocks += items("Cannot be tested", (f"{claim}: {reason}" for claim, reason in untested)) + rest
    return blocks + [Caution(warning) for warning in check.warnings]


def _positivity_record(found: Positivity) -> Record:
    return {
        "query": str(found.query),
        "summary": found.summary,
        "thin": [stratum._asdict() for stratum in found.thin],
        "details": results.detail_records(found.details),
        "warnings": found.warnings,
    }


def _first(found: Sequence[T], plural: str) -> tuple[Sequence[T], Document]:
    if len(found) <= _SHOWN + 1:
        return found, []
    rest = f"There are {len(found) - _SHOWN:,} more {plural}; `mgraph check --format json` lists all."
    return found[:_SHOWN], [Paragraph(rest)]


def _p(value: float) -> Figures:
    return Figures("< 0.001" if value < 0.001 else f"{value:.3f}")
