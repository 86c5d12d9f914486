"""The whole analysis as one HTML file that needs nothing from elsewhere."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from mgraph.errors import MGraphError
from mgraph.model.results import Estimated, Report
from mgraph.present import Format, methods_paragraph, render, rendered
from mgraph.present.blocks import Caution, Code, Document, Figures, Heading, share, table
from mgraph.present.html import page
from mgraph.present.pictures import graph_block
from mgraph.present.subjects import checks, results, sensitivities, studies
from mgraph.present.words import reading_row

_SUMMARY_ROWS = 8
_FORMATS: dict[str, Format] = {
    ".tex": "latex",
    ".md": "markdown",
    ".txt": "text",
    ".csv": "csv",
    ".json": "json",
}


def format_for(path: str | os.PathLike[str] | None, asked: Format | None) -> Format:
    if (suffix := Path(path or "").suffix.lower()) in (".pdf", ".doc", ".docx", ".xlsx"):
        raise MGraphError(f"{path}: a report is .html, .tex, .md or .csv. A browser prints .html to PDF.")
    return asked or _FORMATS.get(suffix, "html")


def written(report: Report, form: Format) -> tuple[str, Document]:
    """The text and its blocks. CSV and JSON hold only the estimates."""
    blocks = document(report, pictures=form == "html")
    if form == "html":
        return page(blocks, f"Missing-data report: {Path(report.study.spec.origin).name}"), blocks
    return render(report.results, form) if form in ("csv", "json") else rendered(blocks, form), blocks


def document(report: Report, pictures: bool = True) -> Document:
    study, check = report.study, report.check
    blocks: Document = [Heading("Summary"), studies.summary(study), *_summary(report.results)]
    blocks += [Caution(finding) for finding in check.findings if any(test.rejected for test in check.tests)]
    if pictures:
        blocks += [Heading("Graph"), *graph_block(study.spec, (result.answer for result in report.results))]
    blocks += [Heading("Gaps"), *checks.patterns(check, pictures), *_variables(report)]
    blocks += [Heading("Results")] if report.results else []
    for result in report.results:
        _, *rest = results.document(result, pictures, proof=True)
        blocks += [Heading(str(result.answer.query), 2), *rest]
    blocks += [Heading("Diagnostics"), Heading("Tests of the graph", 2), *checks.tests(check)]
    if report.results:
        blocks += [Heading("Positivity", 2), *checks.positivity(check, details=False), Heading("Sensitivity")]
    for found in report.sensitivities:
        blocks += [Heading(str(found.query), 2), *sensitivities.analysis(found, pictures)]
    blocks += [Heading("Methods"), *methods_paragraph.document(report)]
    blocks += [Heading("Record"), *table("", ["item", "value"], report.record)]
    return [*blocks, Heading("The study as written", 2), Code(study.spec.text.strip())]


def _summary(found: Sequence[Estimated]) -> Document:
    rows = []
    for result in found:
        verdict = str(result.answer.verdict) + ", with assumptions" * bool(results.assumptions(result))
        names = [
            str(result.answer.query),
            verdict + ("; see its warnings" if result.numbers.rows and result.warnings else ""),
        ]
        shown = result.numbers.rows[:_SUMMARY_ROWS]
        for row, (estimate, interval, _, naive) in zip(
            shown, results.figures(shown, alike=False), strict=True
        ):
            rows.append([*names, results.place(row.at), estimate, interval, naive])
            names = ["", ""]
        if (more := len(result.numbers.rows) - len(shown)) or not shown:
            rows.append([*names, f"{more:,} more below" if more else "", "", "", ""])
    header = ["query", "verdict", "at", "estimate", "95% interval", "complete cases"]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return table("", [header[column] for column in used], ([row[column] for column in used] for row in rows))


def _variables(report: Report) -> Document:
    rows, size = [], report.check.size
    for reading in report.readings:
        name, kind, tokens = reading_row(reading)
        gaps = sum(reading.gaps.values())
        rows.append((name, kind, Figures(f"{gaps:,}"), share(gaps, size), tokens))
    return table("Each variable", ["column", "type", "missing", "share", "read as gaps"], rows)
