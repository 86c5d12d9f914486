"""The graph and the plots, drawn with matplotlib."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from mgraph.errors import MGraphError
from mgraph.model.graph import Edge
from mgraph.model.results import Decided
from mgraph.model.spec import Spec
from mgraph.present.blocks import Document, Paragraph, Picture
from mgraph.present.pictures.canvas import inline_svg
from mgraph.present.pictures.graph import graph_picture
from mgraph.present.saving import saving


def draw(spec: Spec, answers: Iterable[Decided], path: str | os.PathLike[str] | None = None) -> bytes:
    """The graph with its queries' culprits in red, as SVG; or saved at `path` as SVG, PNG or PDF."""
    if path is None:
        return graph_picture(spec, culprit_edges(answers))
    with saving(path, [spec.origin]) as draft:
        if (form := Path(path).suffix.lower()[1:]) not in ("svg", "png", "pdf"):
            raise MGraphError(
                f"{path}: a picture's name ends in .svg, .png or .pdf. For DOT, see `mgraph export`."
            )
        draft.write_bytes(picture := graph_picture(spec, culprit_edges(answers), form))
    return picture


def culprit_edges(answers: Iterable[Decided]) -> set[Edge]:
    return {edge for answer in answers if answer.culprit for edge in answer.culprit.edges}


def graph_block(spec: Spec, answers: Iterable[Decided] = ()) -> Document:
    caption = "The graph. An arrow is a possible direct cause; R_X is 1 where X is missing."
    try:
        return [Picture(inline_svg(graph_picture(spec, culprit_edges(answers))), caption)]
    except MGraphError:
        return [Paragraph("The graph is too large to draw.")] if spec.graph.nodes else []
