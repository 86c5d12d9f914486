"""A study: the entry to the Python API."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property
from os import PathLike, fsdecode
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mgraph import convert
from mgraph.answer import Answer
from mgraph.errors import MGraphError
from mgraph.grammar import parse_query, parse_study
from mgraph.grammar.syntax import MAX_CHARACTERS
from mgraph.model.graph import Graph
from mgraph.model.query import Query
from mgraph.model.spec import Spec
from mgraph.reason import decide
from mgraph.reason.mechanism import Mechanism, mechanism
from mgraph.results import Check, Presented, Result, Simulation

if TYPE_CHECKING:
    import networkx

    from mgraph.present import Format
    from mgraph.present.blocks import Document

MAX_EFFORT = 1_000


def parse(text: str, origin: str = "<text>") -> Study:
    """The study that a text in the .mg language states. Errors name `origin` as its file."""
    return Study(parse_study(text, origin))


def load(path: str | PathLike[str]) -> Study:
    """The study in a .mg file."""
    return parse(read_text(path), str(path))


def from_dagitty(text: str, origin: str = "<text>") -> Study:
    """The study of a graph in dagitty's syntax. Its `spec.text` is that graph as a .mg file."""
    return Study(convert.from_dagitty(text, origin))


def from_networkx(dag: networkx.DiGraph) -> Study:
    """The inverse of `Study.to_networkx`. `kind` is optional, and an edge may have `bidirected=True`."""
    return Study(convert.from_networkx(dag))


def read_text(path: str | PathLike[str]) -> str:
    """A UTF-8 file, read no further than it takes to see that it is too long."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise MGraphError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MGraphError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8") from None


class Study(Presented):
    """A graph, what it says of the data's columns, and its queries."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    @property
    def graph(self) -> Graph:
        return self.spec.graph

    @property
    def queries(self) -> tuple[Query, ...]:
        return self.spec.queries

    @cached_property
    def mechanism(self) -> Mechanism:
        """MCAR, MAR or MNAR."""
        return mechanism(self.spec)

    def query(self, query: str | Query) -> Query:
        return query if isinstance(query, Query) else parse_query(query, self.spec)

    def recover(self, query: str | Query, effort: int = 1) -> Answer:
        """Decide a query. `effort` multiplies the steps that the searches may take."""
        if not (isinstance(effort, int) and 1 <= effort <= MAX_EFFORT):
            raise MGraphError(f"effort is a whole number from 1 to {MAX_EFFORT:,}, not {effort!r}")
        return Answer(decide(self.spec, self.query(query), effort))

    def answers(self, queries: Iterable[str | Query] | None = None, effort: int = 1) -> list[Answer]:
        """Decide these queries, or else the study's own."""
        return [self.recover(query, effort) for query in self._asked(queries)]

    def estimate(
        self,
        data: Any,
        queries: Iterable[str | Query] | None = None,
        effort: int = 1,
        weights: str | None = None,
        cluster: str | None = None,
        **options: Any,
    ) -> list[Result]:
        """Estimate the queries in one pass over the data. One that gets no number has no rows."""
        from mgraph.analysis.estimation import Estimation
        from mgraph.estimate.data.dataset import open_dataset

        answers = self.answers(queries, effort)
        estimation = Estimation(open_dataset(data, self.spec, weights, cluster), answers, **options)
        return [Result(answer, estimation.of_or_why_not(answer)) for answer in answers]

    def check(
        self,
        data: Any,
        queries: Iterable[str | Query] | None = None,
        weights: str | None = None,
        cluster: str | None = None,
        effort: int = 1,
        seed: int = 0,
    ) -> Check:
        """The patterns of gaps, positivity for the queries, and tests of the graph against the data."""
        from mgraph.analysis.check.run import check
        from mgraph.estimate.data.dataset import open_dataset

        answers = self.answers(queries, effort)
        return Check(**vars(check(answers, open_dataset(data, self.spec, weights, cluster), seed)))

    def simulate(
        self, rows: int = 1000, seed: int = 0, queries: Iterable[str | Query] | None = None
    ) -> Simulation:
        """Data from a random model of the study, and the true answers."""
        from mgraph.simulate import simulate

        return Simulation(**vars(simulate(self.spec, rows, seed, self._asked(queries))))

    def draw(self, path: str | PathLike[str] | None = None, effort: int = 1) -> bytes:
        """The graph as SVG or, saved at `path`, in the format of its ending."""
        from mgraph.present.pictures import draw

        return draw(self.spec, self.answers(effort=effort), path)

    def report(self, data: Any, path: str | PathLike[str] | None = None, **options: Any) -> str:
        """The whole analysis as an HTML page, also saved if there is a `path`. Options are `estimate`'s."""
        return write_report(self, data, path, None, **options)[0]

    def to_networkx(self) -> networkx.DiGraph:
        return convert.to_networkx(self.spec)

    def to_dagitty(self) -> str:
        return convert.to_dagitty(self.spec)

    def to_dot(self) -> str:
        return convert.to_dot(self.spec)

    def _asked(self, queries: Iterable[str | Query] | None) -> list[Query]:
        asked = self.queries if queries is None else [queries] if isinstance(queries, str) else queries
        return [self.query(query) for query in asked]


def write_report(
    study: Study,
    data: Any,
    path: str | PathLike[str] | None,
    form: Format | None,
    queries: Iterable[str | Query] | None = None,
    effort: int = 1,
    **options: Any,
) -> tuple[str, Document]:
    """The report's text and its blocks. The path is checked first, and its ending is the default `form`."""
    from mgraph.analysis.report import analyse
    from mgraph.estimate.data.sources import paths_of
    from mgraph.present import report
    from mgraph.present.saving import saving

    sources = paths_of(fsdecode(data)) if isinstance(data, str | PathLike) else []
    with nullcontext() if path is None else saving(path, [study.spec.origin, *sources]) as draft:
        form, answers = report.format_for(path, form), study.answers(queries, effort)
        text, blocks = report.written(analyse(study, answers, data, effort, **options), form)
        if draft is not None:
            draft.write_text(text + "\n", encoding="utf-8")
    return text, blocks
