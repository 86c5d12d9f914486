"""A verdict, with its proof."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from mgraph.model.derivation import Derivation, Verdict
from mgraph.model.graph import Graph
from mgraph.model.nodes import Event, spell, spell_all
from mgraph.model.query import OddsRatio, Regression
from mgraph.model.results import Decided
from mgraph.present.blocks import Document, Equation, Equations, Heading, Paragraph, items
from mgraph.present.words import in_words, sentence

if TYPE_CHECKING:
    from sympy import Expr

    from mgraph.present.records import Record

_ASSOCIATION = "This is an association, not a causal effect."


def document(answer: Decided, pictures: bool = False) -> Document:
    blocks = opening(answer, answer.assumptions)
    if (derivation := answer.derivation) is None:
        if pictures and answer.verdict is Verdict.NOT_RECOVERABLE:
            from mgraph.present.pictures import graph_block

            blocks += graph_block(answer.spec, [answer])
        return blocks + refusal(answer) + usual_methods(answer)
    return blocks + proof(answer, derivation) + usual_methods(answer)


def records(answer: Decided) -> list[Record]:
    methods = [method._asdict() for method in answer.methods]
    return [record(answer, answer.derivation, answer.assumptions) | {"methods": methods}]


def usual_methods(answer: Decided) -> Document:
    if not answer.spec.graph.missing:
        return []
    return items("The usual methods", answer.methods)


def opening(answer: Decided, assumptions: Iterable[str]) -> Document:
    verdict = f"Verdict: {answer.verdict}"
    blocks: Document = [Heading(str(answer.query))]
    if answer.verdict is Verdict.RECOVERABLE and (assumed := list(dict.fromkeys(assumptions))):
        if len(assumed) == 1:
            blocks.append(Paragraph(sentence(f"{verdict}, assuming {assumed[0]}")))
        else:
            blocks += items(f"{verdict}, assuming that", assumed)
    else:
        blocks.append(Paragraph(verdict + "."))
    return blocks + [Paragraph(note) for note in notes(answer)]


def notes(answer: Decided) -> list[str]:
    """What a reader must know to read the query's number rightly."""
    said = [_ASSOCIATION] if isinstance(answer.query, OddsRatio | Regression) else []
    for name, rule in answer.spec.applies.items():
        if rule.otherwise is None and (rule.condition, rule.value) in answer.query.given:
            said.append(
                f"This is about those with {Event(*rule[:2])}: elsewhere {spell(name)} does not exist."
            )
    return said + list(map(sentence, answer.notes))


def refusal(answer: Decided) -> Document:
    if answer.culprit is None:
        advice = Paragraph("This is neither a yes nor a no. A larger --effort searches further.")
        return [*items("What was tried", answer.tried), advice]
    return [
        Paragraph(f"{sentence(answer.culprit)} {sentence(answer.witness)}"),
        *items("Edges at fault", answer.culprit.edges),
        *items("What would help", map(sentence, answer.remedies)),
    ]


def proof(answer: Decided, derivation: Derivation, with_steps: bool = True) -> Document:
    """The formula, its steps, and the independences that they use."""
    from mgraph.model.expression import quantity
    from mgraph.present.shorthand import shortened

    shown, sets = shortened(derivation, answer.query, answer.spec.graph)
    lines = [Equation(quantity(answer.query), shown.expression), *_definitions(shown.expression)]
    blocks: Document = [Equations("Formula", lines)]
    blocks += [Paragraph(f"{letter} stands for {spell_all(names)}.") for letter, names in sets.items()]
    if with_steps and shown.steps:
        steps = [Equation(step.left, step.right, step.reason) for step in shown]
        blocks.append(Equations("Derivation", steps, numbered=True))
        for number, step in enumerate(shown, 1):
            if parts := _definitions(step.right):
                blocks.append(Equations(f"In step {number}", parts))
    return blocks + items("It rests on", independences(derivation, answer.spec.graph))


def independences(derivation: Derivation, graph: Graph) -> list[str]:
    return list(dict.fromkeys(in_words(claim, graph) for claim in derivation.independences))


def record(answer: Decided, derivation: Derivation | None, assumptions: Iterable[str]) -> Record:
    found: Record = {
        "query": str(answer.query),
        "verdict": str(answer.verdict),
        "formula": None,
        "derivation": [],
        "assumptions": list(dict.fromkeys(assumptions)),
        "notes": notes(answer),
        "warnings": [],
    }
    if derivation is not None:
        return found | _proof_record(derivation, answer.spec.graph)
    if answer.culprit is None or answer.witness is None:
        return found | {"tried": list(map(str, answer.tried))}
    return found | {
        "reason": str(answer.culprit),
        "culprit": list(map(str, answer.culprit.edges)),
        "remedies": list(map(str, answer.remedies)),
        "witness": answer.witness.to_dict(),
    }


def _definitions(formula: Expr) -> list[Equation]:
    from mgraph.model.expression import definitions

    return [Equation(named, named.body) for named in definitions(formula)]


def _proof_record(derivation: Derivation, graph: Graph) -> Record:
    from mgraph.model.notation import latex, text

    return {
        "formula": text(derivation.expression),
        "latex": latex(derivation.expression),
        "derivation": [
            {
                "rule": step.rule,
                "left": text(step.left),
                "right": text(step.right),
                "uses": list(map(str, step.uses)),
            }
            for step in derivation
        ],
        "rests_on": independences(derivation, graph),
    }
