"""A study as written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mgraph.model.nodes import Node, spell, spell_all
from mgraph.model.results import Stated
from mgraph.present.blocks import Document, Paragraph, items
from mgraph.present.words import counted

if TYPE_CHECKING:
    from mgraph.present.records import Record

_MECHANISMS = {
    "MCAR": "missing completely at random",
    "MAR": "missing at random",
    "MNAR": "missing not at random",
}


def document(study: Stated, pictures: bool = False) -> Document:
    if pictures:
        from mgraph.present.pictures import graph_block

        return [summary(study), *graph_block(study.spec), *items("Queries", study.spec.queries)]
    roles = [f"{role}: {spell_all(names)}" for role, names in _roles(study).items() if names]
    return [
        summary(study),
        *items("Variables", roles),
        *items("Edges", _edges(study)),
        *items("Queries", study.spec.queries),
    ]


def records(study: Stated) -> list[Record]:
    stated = {"edges": list(map(str, study.spec.graph.edges)), "queries": list(map(str, study.spec.queries))}
    return [{**_roles(study), "mechanism": str(study.mechanism), **stated}]


def summary(study: Stated) -> Paragraph:
    graph = study.spec.graph
    size = f"{study.spec.origin}: {counted(len(graph.variables), 'variable')}"
    if not graph.missing:
        return Paragraph(f"{size}, none with gaps.")
    return Paragraph(
        f"{size}, {len(graph.missing):,} with gaps. By this graph the data are {mechanism(study)}."
    )


def mechanism(study: Stated) -> str:
    said = f"{_MECHANISMS[str(study.mechanism)]} ({study.mechanism})"
    # Dropout that depends on earlier waves alone is MAR to readers of Rubin.
    if study.spec.dropout and str(study.mechanism) == "MNAR":
        return f"{said} in the graphical sense, which includes dropout that depends on an earlier wave"
    return said


def _roles(study: Stated) -> dict[str, list[str]]:
    graph = study.spec.graph
    return {
        "observed": [name for name in graph.measured if name not in graph.missing],
        "missing": [name for name in graph.variables if name in graph.missing],
        "latent": [name for name in graph.variables if name in graph.latent],
    }


def _edges(study: Stated) -> list[str]:
    graph = study.spec.graph
    causes = [f"{_group(parents)} -> {spell(node)}" for node, parents in graph.parents.items() if parents]
    spouses = defaultdict[Node, list[Node]](list)
    for tail, head, bidirected in graph.edges:
        spouses[tail] += [head] * bidirected
    return causes + [f"{spell(node)} <-> {_group(others)}" for node, others in spouses.items() if others]


def _group(nodes: Sequence[Node]) -> str:
    return "{" + spell_all(nodes) + "}" if len(nodes) > 1 else spell_all(nodes)
