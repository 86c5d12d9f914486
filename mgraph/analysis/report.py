"""`report`: runs all that a report shows, on data that are opened once."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from mgraph.analysis.check.run import check
from mgraph.analysis.estimation import Estimation
from mgraph.analysis.sensitivity.run import sensitivities
from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.data.profile import data_hash
from mgraph.model.results import Decided, Estimated, Report, Stated


def analyse(
    study: Stated,
    answers: Sequence[Decided],
    data: Any,
    effort: int,
    weights: str | None = None,
    cluster: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """`effort` is what the answers were decided with, for the record."""
    dataset = open_dataset(data, study.spec, weights, cluster)
    estimation, design = Estimation(dataset, answers, seed=seed, **options), dataset.spec.design
    results = [Estimated(answer, estimation.of_or_why_not(answer)) for answer in answers]
    findings, analyses = check(answers, dataset, seed), sensitivities(answers, dataset, seed=seed)
    record = [
        ("mgraph version", version("mgraphs")),
        ("study", study.spec.origin),
        ("data", dataset.origin),
        ("SHA-256 of the data", data_hash(data)),
        ("seed", str(seed)),
        ("effort", str(effort)),
        *((role, column) for role, column in design._asdict().items() if column),
        *((name, str(value)) for name, value in options.items() if value is not None),
    ]
    readings = dataset.readings(study.spec.graph.measured)
    return Report(study, design, readings, results, findings, analyses, record)
