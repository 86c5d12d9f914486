"""From text to a model."""

from __future__ import annotations

from mgraph.grammar.queries import QueryReader
from mgraph.grammar.statements import StudyReader
from mgraph.grammar.syntax import SourceText
from mgraph.model.query import Query
from mgraph.model.spec import Spec


def parse_study(text: str, origin: str = "<text>") -> Spec:
    return StudyReader(SourceText(text, origin)).read()


def parse_query(text: str, spec: Spec) -> Query:
    source = SourceText(text, "<query>")
    return QueryReader(source, spec).read(source.parse("question")[0])
