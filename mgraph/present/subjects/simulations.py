"""The true answers of a simulated study."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mgraph.model.results import Simulated
from mgraph.present.blocks import Document, Heading, Paragraph, TableBlock, decimals_for, rounded
from mgraph.present.subjects.results import levels
from mgraph.present.words import counted

if TYPE_CHECKING:
    from mgraph.present.records import Record

_INTEGRATED = "By numerical integration: the last digit may be off."


def document(simulation: Simulated, pictures: bool = False) -> Document:
    rows, columns = simulation.data.shape
    size = f"{counted(rows, 'row')} of {counted(columns, 'column')}"
    blocks: Document = [Paragraph(f"Simulated {size} from a random model of the graph.")]
    for query, values, exact, note in simulation.truths:
        blocks.append(Heading(str(query)))
        if values:
            index = list(values[0].at)
            cells = [
                [*levels(index, at), rounded(value, min(4, decimals_for(value)))] for at, value in values
            ]
            blocks.append(TableBlock("", [*index, "true value"], cells))
        blocks += [Paragraph(text) for text in (note, _INTEGRATED if values and not exact else "") if text]
    return blocks


def records(simulation: Simulated) -> list[Record]:
    return [
        {
            "query": str(query),
            "rows": [{"at": at, "truth": value} for at, value in values],
            "exact": exact,
            "notes": [note] if note else [],
        }
        for query, values, exact, note in simulation.truths
    ]
