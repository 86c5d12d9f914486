"""A proof of recoverability: equations that lead from a query to observable terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from mgraph.model.nodes import Event, Node, spell_all

if TYPE_CHECKING:
    from sympy import Expr

# The indicators' values, such as R_X = 1, R_Y = 0; the indicators left out may be anything.
# An indicator with no value stands for two patterns, one with each.
GapPattern: TypeAlias = tuple[Event, ...]


class Verdict(StrEnum):
    RECOVERABLE = "recoverable"
    NOT_RECOVERABLE = "not recoverable"
    UNDECIDED = "undecided"


class Independence(NamedTuple):
    """`left` and `right` are separated by `given`, once the edges into and out of some nodes are cut."""

    left: tuple[Node, ...]
    right: tuple[Node, ...]
    given: tuple[Node, ...] = ()
    cut_into: tuple[Node, ...] = ()
    cut_out_of: tuple[Node, ...] = ()

    @property
    def cut(self) -> str:
        """The cut edges in words, or nothing."""
        cuts = (("into", self.cut_into), ("out of", self.cut_out_of))
        sides = " or ".join(f"{side} {spell_all(nodes)}" for side, nodes in cuts if nodes)
        return sides and f"with no edges {sides}"

    def __str__(self) -> str:
        left, right, given = map(spell_all, self[:3])
        return f"{left} ⊥ {right}" + (given and f" | {given}") + (self.cut and f" ({self.cut})")

    def latex(self) -> str:
        from mgraph.model.notation import LatexNotation, escape_latex

        left, right, given = (", ".join(map(LatexNotation().node, nodes)) for nodes in self[:3])
        cut = self.cut and rf"\text{{ ({escape_latex(self.cut)})}}"
        return rf"{left} \perp {right}" + (given and rf" \mid {given}") + cut


class Rule(StrEnum):
    """Why a step holds. docs/reasoning.md states each rule."""

    DEFINITION = "definition"
    THEOREM_1 = "Theorem 1"
    THEOREM_2 = "Theorem 2"
    THEOREM_3 = "Theorem 3"
    THEOREM_4 = "Theorem 4"
    ADJUSTMENT = "adjustment"
    PROXY_ADJUSTMENT = "adjustment by proxies"
    INDEPENDENCE = "independence"
    DO_CALCULUS = "do-calculus"
    CHAIN = "chain rule"
    SUM = "sum rule"
    BAYES = "Bayes' rule"
    WEIGHTING = "weighting"
    FIXING = "fixing"
    DISTRICTS = "district factorization"
    KERNEL = "district kernel"
    COMPLEMENT = "complement"
    CASES = "cases"
    DROPOUT = "dropout"
    NO_SELF_CENSORING = "no self-censoring"
    NO_EFFECT = "no causal path"
    ODDS_RATIO = "symmetry of the odds ratio"
    INVARIANCE = "invariance"


@dataclass(frozen=True)
class Step:
    """`left` equals `right` by `rule`, because of the independences in `uses`."""

    rule: Rule
    left: Expr
    right: Expr
    uses: tuple[Independence, ...] = ()

    @property
    def reason(self) -> str:
        return self.rule + (": " + "; ".join(map(str, self.uses)) if self.uses else "")

    def __str__(self) -> str:
        from mgraph.model.notation import text

        return f"{text(self.left)} = {text(self.right)}    [{self.reason}]"


@dataclass(frozen=True)
class Derivation:
    """Steps from the query down, and the formula over observable terms that they add up to."""

    steps: tuple[Step, ...]
    expression: Expr
    patterns: tuple[GapPattern, ...] = ()  # each must have some probability for the formula to hold
    assumptions: tuple[str, ...] = ()  # what it needs beyond the graph
    proxies: tuple[str, ...] = ()  # the proxy nodes that may stand in for the formula's hidden variables

    @property
    def independences(self) -> tuple[Independence, ...]:
        return tuple(dict.fromkeys(claim for step in self.steps for claim in step.uses))

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> Step:
        return self.steps[index]

    def __str__(self) -> str:
        return "\n".join(f"{number}. {step}" for number, step in enumerate(self.steps, 1))

    def _repr_latex_(self) -> str:
        """One aligned block, each equation above its reason."""
        from mgraph.model.notation import escape_latex, latex

        rows = []
        for step in self.steps:
            uses = "; ".join(claim.latex() for claim in step.uses)
            rows.append(f"& {latex(step.left)} = {latex(step.right)}")
            rows.append(rf"& \qquad \text{{{escape_latex(step.rule)}{uses and ': '}}} {uses}")
        return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"
