"""From results to output.

Each kind of result has a module that gives its `document`, a list of plain blocks, and its `record`, plain
values. Terminal text, Markdown, LaTeX and HTML render the document; JSON and CSV write the record.
"""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any, Literal, TypeAlias, get_args

from mgraph.errors import MGraphError
from mgraph.present.blocks import Document
from mgraph.present.subjects import answers, checks, results, sensitivities, simulations, studies

Format: TypeAlias = Literal["text", "json", "csv", "latex", "markdown", "html"]

# By the name of the class, as the API's classes are above this layer.
_SUBJECTS = {
    "Study": studies,
    "Answer": answers,
    "Estimated": results,
    "Simulated": simulations,
    "CheckFindings": checks,
    "SensitivityAnalysis": sensitivities,
}


def as_text(subject: object) -> str:
    return render([subject])


def as_html(subject: object) -> str:
    """A fragment for a notebook, with the subject's picture if it has one."""
    return rendered(document_of(subject, pictures=True), "html")


def render(subjects: Iterable[object], form: Format = "text") -> str:
    """Studies, answers or results, in any format of the command line or as an HTML fragment."""
    if form not in get_args(Format):
        raise MGraphError(f"There is no format {form!r}. The formats are {', '.join(get_args(Format))}.")
    if form not in ("json", "csv"):
        return rendered([block for subject in subjects for block in document_of(subject)], form)
    from mgraph.present import records

    found = [record for subject in subjects for record in _module_for(subject).records(subject)]
    return records.as_json(found) if form == "json" else records.as_csv(found)


def document_of(subject: Any, pictures: bool = False) -> Document:
    return _module_for(subject).document(subject, pictures)


def rendered(document: Document, form: Format) -> str:
    """Each renderer is imported only when it is used, so that `derive` starts quickly."""
    if form == "html":
        from mgraph.present.html import render
    elif form == "latex":
        from mgraph.present.latex import render
    elif form == "markdown":
        from mgraph.present.markdown import render
    else:
        from mgraph.present.terminal import render
    return render(document)


def _module_for(subject: object) -> ModuleType:
    for kind in type(subject).__mro__:
        if kind.__name__ in _SUBJECTS:
            return _SUBJECTS[kind.__name__]
    raise MGraphError(f"mgraph cannot present a {type(subject).__name__}.")
