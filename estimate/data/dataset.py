"""The data of a study: what the estimators ask for rows, counts and readings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sympy import Basic

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats
from mgraph.estimate.data import limits
from mgraph.estimate.data.names import Names, wanted_names
from mgraph.estimate.data.passes import Need, Passes, needs_of
from mgraph.estimate.data.reader import Reader
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.data.sources import open_source
from mgraph.estimate.data.variables import Variable
from mgraph.model.estimate import Reading
from mgraph.model.nodes import Indicator, Node, Pattern, variable_of
from mgraph.model.spec import Spec
from mgraph.progress import track

_BLOCK_VALUES = 25_000_000


def open_dataset(source: Any, spec: Spec, weights: str | None = None, cluster: str | None = None) -> Dataset:
    """Opens a path, a glob or a frame for a study. `weights` and `cluster` override its design."""
    for role, name in (("weights", weights), ("cluster", cluster)):
        if name is not None:
            if not isinstance(name, str) or not name:
                raise DataError(f"`{role}` must be the name of a column of the data.")
            spec = replace(spec, design=spec.design._replace(**{role: name}))
    return Dataset(source, spec)


class Dataset:
    """Columns are read when first needed, and the faults in them are raised then."""

    def __init__(self, data: Any, spec: Spec) -> None:
        source = open_source(data, wanted_names(spec))
        self.spec = spec
        self.origin = source.origin
        self._names = Names(source.origin, source.header, spec)
        self._passes = Passes(source, spec, self._names)
        self._readings: dict[str, Reading] = {}
        self._warnings: dict[str, tuple[str, ...]] = {}

    @property
    def size(self) -> int:
        """The number of rows."""
        table = self._passes.reader(Need()).table
        return table.length if table.design is None else int(table.design.counts.sum())

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about the data as a whole, and about the columns read so far."""
        return self.warnings_about(self._warnings)

    def warnings_about(self, names: Iterable[str]) -> tuple[str, ...]:
        """Doubts about the data as a whole, and about these columns, if they have been read."""
        about = [text for name in self._expanded(names) for text in self._warnings.get(name, ())]
        return (*self._passes.notes, *about)

    def matches(self, pattern: str) -> tuple[str, ...]:
        """The columns of a Pattern of proxies. A plain name matches itself."""
        return self._names.matches[pattern] if isinstance(pattern, Pattern) else (pattern,)

    def prepare(self, formulas: Iterable[Basic], also: Iterable[Iterable[Node]] = ()) -> None:
        """Announces formulas, and other sets of nodes to be counted together, so that they share one pass."""
        if self._passes.streams:
            needs = [needs_of(formula, self.spec) for formula in formulas]
            self._passes.expect(needs + [Need(tuple(nodes)) for nodes in also])

    def is_cheap(self, nodes: Iterable[Node]) -> bool:
        """Whether the nodes can be had together without loading more of a large file. This makes no pass."""
        return self._passes.is_cheap(Need(tuple(nodes)))

    def readings(self, names: Iterable[str]) -> tuple[Reading, ...]:
        """How each column was understood. A Pattern stands for its columns."""
        names = self._expanded(names)
        unread = [name for name in names if name not in self._readings]
        needs = [Need(means=(name,)) for name in unread if not self._is_proxy(name)]
        self._passes.expect(needs)
        for need in needs:
            self._note(self._passes.reader(need), need.means)
        for _ in self._unkept([name for name in unread if self._is_proxy(name)]):
            pass
        return tuple(self._readings[name] for name in names)

    def sample(self, nodes: Iterable[Node]) -> Sample:
        """One row for each row of the data."""
        nodes = tuple(nodes)
        reader = self._passes.reader(Need(nodes, rows=True))
        self._note(reader, nodes)
        return reader.sample(nodes)

    def collapsed(self, nodes: Iterable[Node], means: Iterable[Node] = ()) -> Sample:
        """The nodes and the `means`, with alike rows merged.

        A continuous column among the `means` holds stand-in values, exact for whatever is linear in it.
        """
        means = tuple(dict.fromkeys(means))
        keys = tuple(node for node in nodes if node not in means)
        self._passes.expect([Need(keys, means)])
        names = [node for node in means if isinstance(node, str)]
        summed = next((found.name for found in self.readings(names) if found.kind == "continuous"), None)
        keys += tuple(node for node in means if node != summed)
        need = Need(keys, () if summed is None else (summed,))
        reader = self._passes.reader(need)
        self._note(reader, keys)
        return reader.collapsed(keys + need.means, summed)

    def smallest(self, nodes: Iterable[Node], means: Sequence[Node] = ()) -> Sample:
        """Alike rows merged, if the nodes are categorical or among the `means`; otherwise every row."""
        nodes = list(dict.fromkeys(nodes))
        readings = self.readings(node for node in nodes if isinstance(node, str))
        continuous = [reading.name for reading in readings if reading.kind == "continuous"]
        return self.collapsed(nodes, continuous) if continuous in ([], list(means)) else self.sample(nodes)

    def cheapest(self, nodes: Iterable[Node], means: Sequence[Node] = ()) -> Sample:
        """Every row if the data are in memory anyway, and else the `smallest` sample."""
        return self.smallest(nodes, means) if self._passes.streams else self.sample(nodes)

    def has_gaps(self, node: Node) -> bool:
        if (name := variable_of(node)) not in self._names.gappy:
            return False
        return bool(self.collapsed([Indicator(name)]).where([(Indicator(name), 1)]).any())

    def matrix(self, columns: Sequence[str], dtype: DTypeLike = np.float64) -> Floats:
        """A new array, rows by columns and column-major, with NaN for a gap.

        A column of numbers holds them, categorical or not; any other holds positions in its reading's levels.
        """
        columns = self._expanded(columns)
        limits.enforce(self.origin, self.size * len(columns), limits.VALUES, "values to hold in memory")
        matrix = np.empty((self.size, len(columns)), dtype, order="F")
        for i, variable in enumerate(track(self._unkept(columns), "Reading columns", len(columns))):
            values, levels = variable.column.values, variable.column.levels
            if levels and not any(isinstance(level, str) for level in levels):
                values = np.array([*levels, np.nan])[np.fmin(values, len(levels)).astype(np.intp)]
            matrix[:, i] = values
        return matrix

    def _unkept(self, names: Sequence[str]) -> Iterator[Variable]:
        """Reads many columns, a block at a time, and keeps only their readings."""
        step = max(32, _BLOCK_VALUES // self.size) if names else 1
        for start in range(0, len(names), step):
            reader = self._passes.rows_of(names[start : start + step])
            for name in names[start : start + step]:
                variable = reader.read(name, keep=False)
                self._record(name, variable)
                yield variable
            del reader

    def _is_proxy(self, name: str) -> bool:
        return name in self._names.proxies

    def _expanded(self, names: Iterable[str]) -> list[str]:
        return [column for name in names for column in self.matches(name)]

    def _note(self, reader: Reader, nodes: Iterable[Node]) -> None:
        for name in map(variable_of, nodes):
            self._record(name, reader.variable(name))

    def _record(self, name: str, variable: Variable) -> None:
        self._readings[name] = variable.reading
        self._warnings[name] = variable.warnings
