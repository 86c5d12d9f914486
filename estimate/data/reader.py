"""One table read in the light of the study, and checked against it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.data.collapse import collapse
from mgraph.estimate.data.design import read_design
from mgraph.estimate.data.levels import Column, listed
from mgraph.estimate.data.sample import Sample, SurveyDesign
from mgraph.estimate.data.table import Table
from mgraph.estimate.data.variables import Variable, binned, read_variable
from mgraph.model.nodes import Indicator, Node, spell
from mgraph.model.spec import Spec


def columns_behind(names: Iterable[str], spec: Spec) -> list[str]:
    """The names, with the conditions of their `applies` and the other waves of their `dropout`."""
    found = list(dict.fromkeys(names))
    for name in found:
        related = [wave for waves in spec.dropout if name in waves for wave in waves]
        related += [spec.applies[name].condition] if name in spec.applies else []
        found += [other for other in dict.fromkeys(related) if other not in found]
    return found


class Reader:
    def __init__(self, table: Table, spec: Spec, gappy: Collection[str]) -> None:
        self.table = table
        self._spec = spec
        self._gappy = gappy
        self._variables: dict[str, Variable] = {}
        self._checked: set[str] = set()

    @cached_property
    def design(self) -> SurveyDesign:
        return read_design(self.table, self._spec)

    def read(self, name: str, keep: bool = True) -> Variable:
        """The variable, not checked against the graph."""
        if name in self._variables:
            return self._variables[name]
        applies = self._spec.applies.get(name)
        condition = None if applies is None else self.read(applies.condition)
        variable = read_variable(self.table, name, self._spec, condition)
        if keep:
            self._variables[name] = variable
        return variable

    def variable(self, name: str) -> Variable:
        variable = self.read(name)
        if name not in self._checked:
            self._check_some_value(name, variable)
            for other in columns_behind([name], self._spec):
                self.check_observed(other)
            for waves in self._spec.dropout:
                if name in waves and self._checked.isdisjoint(waves):
                    self._check_dropout(waves)
            self._checked.add(name)
        return variable

    def sample(self, nodes: Iterable[Node]) -> Sample:
        return Sample({node: self._column(node) for node in nodes}, self.design)

    def collapsed(self, nodes: Iterable[Node], summed: str | None) -> Sample:
        sample = self.sample(nodes)
        spread = None if summed is None else self.table.spreads.get(summed)
        if summed is not None and spread is not None and (tallied := self.table.design):
            # Weights that were words, such as 2,5, were summed as 1.
            scale = self.design.squares / np.where(tallied.squares > 0, tallied.squares, 1)
            outside = self.variable(summed).outside
            scale = scale if outside is None else scale * ~outside
            spread = spread._replace(first=spread.first * scale, second=spread.second * scale)
        return collapse(sample, summed, spread)

    def check_observed(self, name: str) -> None:
        if name in self._gappy:
            return
        variable = self.read(name)
        if not variable.gaps.any():
            return
        found = listed(list(variable.reading.gaps)).replace('""', "empty", 1)
        cause = f"{spell(name)} has gaps ({found}), but the graph calls it fully observed."
        applies = self._spec.applies.get(name)
        if applies and self.read(applies.condition).gaps[variable.gaps].all():
            cause += f" There {spell(applies.condition)} is a gap too, so it may well apply."
        cause += f" Declare `missing {spell(name)}` and draw what causes {spell(Indicator(name))}."
        if words := [token for token in variable.reading.gaps if token.isalpha() and variable.column.levels]:
            answer = listed(words[:1])
            cause += f" If {answer} is an answer, list the levels: `categorical {spell(name)}: ...`."
        raise self.table.fault(variable.gaps, cause)

    def _column(self, node: Node) -> Column:
        if isinstance(node, str):
            return self.variable(node).column
        variable = self.variable(node.of)
        if isinstance(node, Indicator):
            return Column(variable.gaps.astype(float), (0.0, 1.0), spell(node))
        return binned(self.table, node.of, self._spec, variable)

    def _check_some_value(self, name: str, variable: Variable) -> None:
        if (variable.gaps if variable.outside is None else variable.gaps | variable.outside).all():
            raise DataError(f"{self.table.origin}: {spell(name)} is all gaps: it has no value in any row.")

    def _check_dropout(self, waves: tuple[str, ...]) -> None:
        gone = np.zeros(self.table.length, bool)
        for earlier, later in pairwise(waves):
            gone |= self.read(earlier).gaps
            variable = self.read(later)
            back = gone & ~variable.gaps
            if back.any():
                raise self.table.fault(
                    back,
                    f"{spell(later)} has a value though {spell(earlier)} is missing, against `dropout`: "
                    "once missing, always missing. Remove that statement, or empty these later waves.",
                )
