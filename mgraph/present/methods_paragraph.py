"""A paragraph for a paper: how many values were missing (STROBE 14b), and what was done about it (12c)."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version

from mgraph.model.derivation import Verdict
from mgraph.model.estimate import Reading
from mgraph.model.results import Estimated, Report, Stated
from mgraph.model.spec import Design
from mgraph.present.blocks import Document, Heading, Paragraph, share
from mgraph.present.subjects import answers, results, studies
from mgraph.present.words import counted, listed, sentence

_NAMED = 25


def document(report: Report) -> Document:
    handled = [_approach(report.study, report.design), *map(_one, report.results)]
    return [
        Paragraph(
            "Text to adapt for a paper. Say, too, why the graph's assumptions are credible in your study."
        ),
        Heading("Missing values in each variable (STROBE 14b)", 2),
        Paragraph(_gaps(report.readings, report.check.size)),
        Heading("How missing data were addressed (STROBE 12c)", 2),
        *map(Paragraph, [*handled, _probes(report)]),
    ]


def _gaps(readings: Sequence[Reading], size: int) -> str:
    counts = {reading.name: sum(reading.gaps.values()) for reading in readings}
    gappy = [f"{name} in {count:,} ({share(count, size)})" for name, count in counts.items() if count]
    complete = [name for name, count in counts.items() if not count]
    if not gappy:
        return f"The data had {counted(size, 'row')}, and no value of the study's variables was missing."
    said = f"Of {counted(size, 'row')}, values were missing for {_some(gappy, 'other variables')}."
    return said + (f" No value was missing for {_some(complete, 'other variables')}." if complete else "")


def _approach(study: Stated, design: Design) -> str:
    general = (
        "We stated our assumptions about the causes of the variables, and of their missing values, in a "
        "missingness graph (Mohan, Pearl and Tian, 2013)"
        + (f", under which the data are {studies.mechanism(study)}" if study.spec.graph.missing else "")
        + f". With mgraph {version('mgraphs')} we determined whether each quantity could be recovered from "
        "the observed data under that graph and, if so, estimated it from the resulting formula."
    )
    roles = zip(("sampling weights", "strata", "clusters"), design, strict=True)
    if parts := [f"{role} ({column})" for role, column in roles if column]:
        general += f" Estimates and intervals account for the {listed(parts)}."
    return general


def _probes(report: Report) -> str:
    tests, said = report.check.tests, "The graph implied no independence that these data could test."
    if tests:
        rejected = sum(test.rejected for test in tests)
        said = (
            f"We tested {counted(len(tests), 'independence')} that the graph implies, with Holm's "
            f"correction at the {report.check.level:g} level, and rejected {rejected or 'none'}."
        )
    shifted = {found.variable: None for found in report.sensitivities if any(row.curve for row in found.rows)}
    if names := [name for name in shifted if name]:
        said += f" In a sensitivity analysis we shifted the missing values of {listed(names)} by delta."
    return said


def _one(result: Estimated) -> str:
    answer, numbers = result.answer, result.numbers
    if answer.verdict is Verdict.UNDECIDED:
        return f"Whether {answer.query} is recoverable could not be decided, so no point estimate is given."
    if (derivation := results.derivation_of(result)) is None:
        return (
            f"{answer.query} was not recoverable, so no point estimate is given. {sentence(answer.culprit)}"
        )
    said = [f"{answer.query} was recoverable."]
    if grounds := answers.independences(derivation, answer.spec.graph):
        said.append(f"It rests on these assumptions: {'; '.join(_clause(ground) for ground in grounds)}.")
    if assumed := dict.fromkeys(results.assumptions(result)):
        said.append(
            f"Beyond the graph, it assumes that {'; '.join(text.removesuffix('.') for text in assumed)}."
        )
    if any(row.estimate is not None for row in numbers.rows):
        said.append(f"Estimation method: {sentence(numbers.method)}")
    else:
        said.append("The data could not support an estimate.")
    if any(row.complete_case is not None for row in numbers.rows):
        said.append("A complete-case analysis is given for comparison.")
    return " ".join(said + answers.notes(answer))


def _clause(ground: str) -> str:
    ours = ground.startswith(("Whether ", "Nothing ", "Intervening ", "The value"))
    return ((ground[0].lower() + ground[1:]) if ours else ground).removesuffix(".")


def _some(names: list[str], others: str) -> str:
    rest = (
        [f"{len(names) - _NAMED:,} {others} (see the table)"] if len(names) > _NAMED + 1 else names[_NAMED:]
    )
    return listed(names[:_NAMED] + rest)
