"""An estimate, with all that it rests on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import TYPE_CHECKING

from mgraph.model.derivation import Derivation
from mgraph.model.estimate import Detail, Estimate, Reading, Row
from mgraph.model.nodes import Value
from mgraph.model.query import Query, Regression
from mgraph.model.results import Estimated
from mgraph.present import blocks
from mgraph.present.blocks import (
    Caution,
    Document,
    Paragraph,
    Picture,
    TableBlock,
    decimals_for,
    interval,
    rounded,
)
from mgraph.present.subjects import answers
from mgraph.present.words import counted, gap_counts, reading_row, sentence

if TYPE_CHECKING:
    from mgraph.present.records import Record

_COLUMNS_SHOWN = 30
_ROWS_PLOTTED = 40


def document(result: Estimated, pictures: bool = False, proof: bool = False) -> Document:
    """With `proof`, the derivation stands in the place of the columns, which a report lists once."""
    answer, numbers = result.answer, result.numbers
    said = answers.opening(answer, assumptions(result))
    if (derivation := derivation_of(result)) is None:
        return said + answers.refusal(answer) + ([] if proof else cautions(answer.query, result.warnings))
    said += estimates(numbers) + (forest(result) if pictures else [])
    said += cautions(answer.query, result.warnings) + method(numbers)
    said += answers.proof(answer, derivation, with_steps=proof) + details(numbers.details)
    return said + (answers.usual_methods(answer) if proof else columns(numbers.readings))


def records(result: Estimated) -> list[Record]:
    numbers = result.numbers
    found = answers.record(result.answer, derivation_of(result), assumptions(result))
    return [
        found
        | {
            "rows": [row._asdict() for row in numbers.rows],
            "warnings": list(result.warnings),
            "method": numbers.method,
            "n": numbers.size,
            "columns": [reading._asdict() for reading in numbers.readings],
            "details": detail_records(numbers.details),
        }
    ]


def derivation_of(result: Estimated) -> Derivation | None:
    used = result.numbers.derivation
    return result.answer.derivation if used is None else used


def assumptions(result: Estimated) -> tuple[str, ...]:
    derivation = derivation_of(result)
    return (() if derivation is None else derivation.assumptions) + result.numbers.assumptions


def detail_records(tables: Sequence[Detail]) -> Record:
    return {key: [dict(zip(header, row, strict=True)) for row in rows] for key, _, header, rows in tables}


def cautions(query: Query, warnings: Sequence[str]) -> Document:
    return [Caution(text if text.startswith(str(query)) else f"{query}: {text}") for text in warnings]


def estimates(numbers: Estimate) -> Document:
    header = [*numbers.index, "estimate", "95% interval", "se", "complete cases"]
    cells = figures(numbers.rows, alike="term" not in numbers.index)
    rows = [[*levels(numbers.index, row.at), *found] for row, found in zip(numbers.rows, cells, strict=True)]
    return [TableBlock("", header, rows)] if rows else []


def forest(result: Estimated) -> Document:
    from mgraph.present.pictures.canvas import inline_svg
    from mgraph.present.pictures.plots import forest_plot

    query = result.answer.query
    rows = [row for row in result.numbers.rows if row.estimate is not None]
    caption = "Estimates with their 95% intervals, against the complete cases."
    if isinstance(query, Regression):  # an intercept's scale would dwarf the slopes
        rows = [row for row in rows if row.at["term"] != result.numbers.rows[0].at["term"]]
        caption += " The intercept is left out."
    if len(rows) > _ROWS_PLOTTED:
        caption += f" These are the first {_ROWS_PLOTTED} rows."
    labels = [place(row.at) for row in rows[:_ROWS_PLOTTED]]
    if not rows:
        return []
    return [
        Picture(
            inline_svg(forest_plot(rows[:_ROWS_PLOTTED], labels, str(query), result.numbers.null)), caption
        )
    ]


def place(at: Mapping[str, Value]) -> str:
    return ", ".join(
        ("" if name == "term" else f"{name} = ") + blocks.level(level) for name, level in at.items()
    )


def levels(index: Sequence[str], at: Mapping[str, Value]) -> list[str]:
    return [blocks.level(at.get(name, "")) for name in index]


def figures(rows: Sequence[Row], alike: bool = True) -> list[list[str]]:
    """The estimate, interval, error and complete-case figure. Rows in `alike` units share their decimals."""
    places = [decimals_for(row.estimate or row.complete_case, row.se) for row in rows]
    if alike and rows:
        usual = median_high(places)
        places = [usual if place <= usual + 1 else place for place in places]
    return [
        [
            rounded(row.estimate, decimals),
            interval(row.low, row.high, decimals),
            rounded(row.se, decimals),
            rounded(row.complete_case, decimals),
        ]
        for row, decimals in zip(rows, places, strict=True)
    ]


def method(numbers: Estimate) -> Document:
    rows = f"The data have {counted(numbers.size, 'row')}."
    return [Paragraph(f"Method: {sentence(numbers.method)} {rows}")] if numbers.method else []


def details(tables: Sequence[Detail]) -> Document:
    said: Document = []
    for _, title, header, rows in tables:
        if header[-4:] == Row._fields[1:5]:
            header = (*header[:-4], "estimate", "95% interval", "se")
            cells = figures([Row({}, *row[-4:]) for row in rows])  # type: ignore[arg-type]
            rows = tuple((*row[:-4], *found[:3]) for row, found in zip(rows, cells, strict=True))
        said += blocks.table(title, header, rows)
    return said


def columns(readings: Sequence[Reading]) -> Document:
    """A row for each column or, past a screenful, for each type."""
    rows = [reading_row(reading) for reading in readings[:_COLUMNS_SHOWN]]
    for kind, number in Counter(reading.kind for reading in readings[_COLUMNS_SHOWN:]).items():
        rest = (Counter(reading.gaps) for reading in readings[_COLUMNS_SHOWN:] if reading.kind == kind)
        rows.append((f"{number:,} more", kind, gap_counts(sum(rest, Counter()))))
    return blocks.table("Columns as read", ["column", "type", "read as gaps"], rows)
