"""From a query's derivations and a data set to an estimate."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product

from sympy import Expr

from mgraph.errors import NoEstimateError
from mgraph.estimate.data.dataset import Dataset
from mgraph.estimate.data.patterns import patterns_of
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimands.base import Estimand
from mgraph.estimate.estimators.choice import Estimators, Samples, estimand_of
from mgraph.estimate.estimators.summary import summarize, unanswered
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.options import Options
from mgraph.model.derivation import Derivation
from mgraph.model.estimate import Estimate
from mgraph.model.nodes import Event, spell, spell_all, variable_of
from mgraph.model.query import Query
from mgraph.progress import progress

MAX_DERIVATIONS = 12


def evaluate(
    query: Query,
    derivations: Iterable[Derivation],
    complete_case: Expr | None,
    dataset: Dataset,
    options: Options,
) -> Estimate:
    """The estimate by the first derivation that suits the data. What they cannot support is None."""
    estimate = partial(_estimate, estimand_of(query, dataset), complete_case, dataset, options)
    lacking: list[tuple[Derivation, str]] = []
    refused: list[tuple[Derivation, Unsupported]] = []
    for derivation in islice(derivations, MAX_DERIVATIONS):
        if lack := _lacking_pattern(derivation, dataset):
            lacking.append((derivation, lack))
            continue
        try:
            return estimate(derivation)
        except Unsupported as failure:
            refused.append((derivation, failure))
    for derivation, _ in refused:  # a last resort: the variables that are summed over, in the study's bins
        summed = set(nodes_of(derivation.expression)).difference(*query.target)
        if binned := [name for name in dataset.spec.bins if name in summed]:
            with suppress(Unsupported):
                return _approximate(estimate(derivation, binned), spell_all(binned))
    if refused:
        raise NoEstimateError(_refusal(query, refused[0][1]))
    return estimate(lacking[0][0], lack=lacking[0][1])


def _estimate(
    estimand: Estimand,
    complete_case: Expr | None,
    dataset: Dataset,
    options: Options,
    derivation: Derivation,
    binned: Collection[str] = (),
    lack: str = "",
) -> Estimate:
    """With a `lack`, the rows hold only the complete-case figures."""
    query, formula = estimand.query, derivation.expression
    formulas = [formula] if complete_case is None else [formula, complete_case]
    estimators = Estimators(estimand, Samples.read(dataset, query, formulas, binned), options)
    with progress(f"Estimating {query}"):
        found = (
            unanswered(estimand, lack) if lack else summarize(estimators.evaluate(formula), options.intervals)
        )
        if complete_case is not None:
            with suppress(Unsupported):
                pairs = zip(found.rows, estimators.evaluate(complete_case).numbers, strict=True)
                found = replace(found, rows=tuple(row._replace(complete_case=value) for row, value in pairs))
    names = dict.fromkeys(map(variable_of, [*query.target.nodes, *nodes_of(*formulas)]))
    return replace(found, derivation=derivation, size=dataset.size, readings=dataset.readings(names))


def _approximate(found: Estimate, names: str) -> Estimate:
    return replace(
        found,
        method=f"approximate, with {names} in bins: {found.method}",
        assumptions=(f"The independences that hold given {names} also hold given the bins alone.",),
        warnings=(*found.warnings, f"The estimate is approximate, as it uses {names} in bins."),
    )


def _lacking_pattern(derivation: Derivation, dataset: Dataset) -> str:
    """Names a pattern of gaps that the derivation needs and no row has. A column with no gaps needs none."""
    # The estimators notice a lack of complete cases themselves, and name the stratum too.
    patterns = [pattern for pattern in derivation.patterns if any(value != 0 for _, value in pattern)]
    if not patterns:
        return ""
    sample = dataset.collapsed(dict.fromkeys(node for pattern in patterns for node, _ in pattern))
    sample = sample.take(sample.where())
    for pattern in patterns:
        if any(value == 1 and not sample[node].any() for node, value in pattern):
            continue
        gappy = dict(sorted((e for e in pattern if sample[e.node].any()), key=lambda e: e.value is None))
        present = {tuple(sample[node][row] for node in gappy) for row in patterns_of(sample, gappy)[1]}
        for values in product(*((0.0, 1.0) if value is None else (value,) for value in gappy.values())):
            if values not in present:
                named = ", ".join(map(str, map(Event, gappy, values)))
                return f"The formula needs rows with the pattern {named}, and there is none."
    return ""


def _refusal(query: Query, cause: Unsupported) -> str:
    message = f"{query} is recoverable, but cannot be estimated: {cause}."
    if not cause.nodes:
        return message
    message += f" In the way, being continuous: {spell_all(cause.nodes)}."
    if asked := [node for node in cause.nodes if node in query.target.nodes]:
        return f"{message} Ask about {spell_all(asked)} in groups: a categorical column, or `bin`."
    bins = " and ".join(f"`bin {spell(node)} at ...`" for node in cause.nodes)
    return f"{message} With {bins} it is estimated in intervals, approximately."
