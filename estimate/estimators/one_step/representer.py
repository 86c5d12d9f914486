"""Riesz representers: weights on a regression's own rows that stand in for the rows where it predicts."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.estimators.one_step.densities import ordered
from mgraph.estimate.estimators.one_step.fits import Fits, on_rows
from mgraph.estimate.estimators.one_step.functions import (
    ONE,
    Argument,
    Arguments,
    Equals,
    Function,
    Level,
    Nuisance,
    Own,
    Prediction,
    complement,
)
from mgraph.estimate.models.scoring import IDENTITY
from mgraph.model.expression import node_order
from mgraph.model.nodes import Indicator, Node, spell

RARE = 0.01  # a propensity below this leaves a row with no counterpart to speak of
NOTABLE = 0.02  # the share of such rows that draws a warning


def representer(fits: Fits, prediction: Prediction, slopes: Floats) -> Floats | None:
    """The mean slope given the features, over the propensity of being among the regression's rows.

    `slopes` is an estimate's gradient in the prediction. There is a representer only if each feature keeps
    the row's own value or is set to a level; so none at a set value of a continuous variable.
    """
    nuisance, sample, fit = prediction.regression, fits.sample, fits.made[prediction.regression]
    assert fit is not None
    pairs = list(zip(nuisance.features, prediction.at, strict=True))
    features = [feature for feature, at in pairs if at == feature]
    levels = [(at.node, at.place) for own, at in pairs if isinstance(at, Level) and isinstance(own, Own)]
    tabular = all(sample.level_count(node) for node, _ in levels)
    if not features or not tabular or len(features) + len(levels) < len(pairs) or nuisance.weight != ONE:
        return None
    used, conditions = slopes != 0, (*nuisance.held, *levels)
    unmet = [(node, place) for node, place in conditions if (sample[node][used] != place).any()]
    met = [condition for condition in conditions if condition not in unmet]
    domain = sample.where(met, [feature.node for feature in features if isinstance(feature, Own)])
    own = sample.where(levels)[fit.rows]
    rows, found = fit.rows[own], np.zeros(len(fit.rows))
    if not len(rows):
        return None
    rates, successes = slopes / np.where(domain, sample.design.weights, 1), np.zeros(len(slopes), bool)
    if nuisance.propensity:
        successes[rows] = on_rows(fits.value(nuisance.target), rows).value == 1
    if nuisance.propensity and not (used & ~successes).any():
        # The slope is -h / propensity^2 on the successes, and it is h that is smooth.
        chance = fits.value(prediction).value
        mean = _mean(fits, features, rates * chance**2, successes, rows)
        _warn_of_rarity(fits, features, chance, domain, "is complete")
    else:
        chance = np.ones(len(domain))
        for model, factor in propensities(sample, features, met, unmet, dict(levels)):
            share, made = fits.value(factor).value, fits.fit(model)
            chance = chance * (fits.bounded(share) if made and made.learned else share)
        mean = _mean(fits, features, rates, domain, rows)
        name = sample.describe(pair for pair in levels if pair in unmet)
        event = f"is a complete case with {name}" if name else "is a complete case"
        _warn_of_rarity(fits, features, chance, domain & used, event)
    found[own] = mean / chance[rows] * sample.design.weights[rows]
    return found if np.isfinite(found).all() else None


def propensities(
    sample: Sample,
    features: Sequence[Argument],
    met: Sequence[tuple[Node, float]],
    unmet: Sequence[tuple[Node, float]],
    pooled: Collection[Node] = (),
) -> Iterator[tuple[Nuisance, Function]]:
    """The chance of each `unmet` condition given those before, with its model: T is seen, T = 1, Y is seen.

    A condition on a `pooled` node is a feature of the later models. Any other selects their rows.
    """
    known, seen_first = list(met), {Indicator(node) for node, _ in unmet if isinstance(node, str)}
    for node, place in sorted(unmet, key=lambda pair: (pair[0] not in seen_first, node_order(pair[0]))):
        at = tuple(ordered([*(Level(*pair) for pair in known if pair[0] in pooled), *features]))
        held = tuple(sorted((p for p in known if p[0] not in pooled), key=lambda p: node_order(p[0])))
        flipped = place == 1 and sample.level_count(node) == 2  # both arms share a model
        own = tuple(Own(argument.node) if isinstance(argument, Level) else argument for argument in at)
        model = Nuisance(Equals(Own(node), 0 if flipped else place), own, held, propensity=True)
        yield model, complement(Prediction(model, at)) if flipped else Prediction(model, at)
        known.append((node, place))


def _mean(fits: Fits, features: Sequence[Argument], values: Floats, among: Mask, at: Indices) -> Floats:
    """The regression of the values on the features among some rows, predicted `at` others."""
    rows = np.flatnonzero(among)
    if np.ptp(values[rows]) <= 1e-9 * np.abs(values[rows]).max():
        return np.full(len(at), values[rows[0]])
    columns, weights = list(map(fits.feature, features)), fits.sample.design.weights[rows]
    return fits.model(columns, rows, values[rows], weights, IDENTITY).predict(columns, at)


def _warn_of_rarity(fits: Fits, features: Arguments, chance: Floats, among: Mask, event: str) -> None:
    """Warns where the estimate extrapolates, and names the variable that most sets those rows apart."""
    rows = np.flatnonzero(among & ~np.isnan(chance))
    weights = fits.sample.design.weights[rows] / fits.sample.design.weights[rows].sum()
    rare = chance[rows] < min(RARE, weights @ chance[rows] / 25)
    if (share := weights[rare].sum()) < NOTABLE:
        return

    def contrast(feature: Argument) -> float:
        columns = fits.feature(feature).columns(rows[: 2**16])
        differences = np.abs(columns @ (rare[: 2**16] - share)) / (columns.std(axis=1) + 1e-12)
        return float(differences.max(initial=0))

    fits.warnings.append(
        f"Positivity is in doubt (separation): for {share:.0%} of the rows, set apart most by "
        f"{spell(max(features, key=contrast).node)}, almost no similar row {event}. The estimate "
        "extrapolates there, which the interval does not allow for."
    )
