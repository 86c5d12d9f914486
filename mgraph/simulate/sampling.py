"""Rows from a model, sampled as the study's design says, with their gaps."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from mgraph.errors import MGraphError
from mgraph.estimate.arrays import Floats
from mgraph.model.nodes import Indicator
from mgraph.simulate.model import CausalModel, World
from mgraph.simulate.scales import Levels, Scale

_STRATA = 4
_CLUSTER_SIZE = 20
_CLUSTER_SHARE = 0.15  # of each node's noise
_OVERSAMPLING = 3


def draw_table(model: CausalModel, rows: int, random: Generator) -> pd.DataFrame:
    clusters = max(2 * _STRATA, rows // _CLUSTER_SIZE)
    shared = {}
    if model.spec.design.cluster and model.spec.design.cluster not in model.mechanisms:
        shared = {node: random.standard_normal(clusters) for node in model.mechanisms}
    batches: list[pd.DataFrame] = []
    while (short := rows - sum(map(len, batches))) > 0:
        size = _OVERSAMPLING * short if model.spec.design.weights else short
        batches.append(_batch(model, random.integers(clusters, size=size), shared, random).head(short))
    return pd.concat(batches, ignore_index=True)


def _batch(model: CausalModel, cluster: np.ndarray, shared: World, random: Generator) -> pd.DataFrame:
    """People from the population, each kept with the inverse of their weight as the probability."""
    world: World = {}
    for node in model.mechanisms:
        noise = random.standard_normal(len(cluster))
        if shared:
            noise = math.sqrt(1 - _CLUSTER_SHARE) * noise + math.sqrt(_CLUSTER_SHARE) * shared[node][cluster]
        world[node] = model.draw(node, world, noise)
    table = pd.DataFrame({name: _column(model, name, world) for name in model.columns}, index=cluster)

    design, stratum = model.spec.design, cluster % _STRATA
    for name, values in ((design.strata, stratum + 1), (design.cluster, cluster + 1)):
        if name and name not in table:
            table[name] = values
    if not design.weights:
        return table
    if design.weights not in table:
        table[design.weights] = _weights(model, world, stratum * bool(design.strata))
    weights = pd.to_numeric(table[design.weights], errors="coerce").to_numpy(float, na_value=np.nan)
    if not (weights > 0).all():
        raise MGraphError(
            f"{model.spec.origin}: the weights {design.weights} must be positive, with no gaps."
        )
    return table[random.random(len(table)) < weights.min() / weights]


def _weights(model: CausalModel, world: World, stratum: np.ndarray) -> Floats:
    """Weights that depend on the variables, so that ignoring them is wrong."""
    score = np.zeros(len(stratum))
    for name in model.columns[:5]:
        scale = model.mechanisms[name].scale
        if isinstance(scale, Levels):
            score += np.where(world[name] > 0, 1, -1)
        else:
            score += np.nan_to_num((world[name] - scale.centre) / scale.spread)
    return ((1 + 2 * expit(score)) * (1 + stratum / _STRATA)).round(4)


def _column(model: CausalModel, name: str, world: World) -> pd.api.extensions.ExtensionArray | Floats:
    values = np.where(world.get(Indicator(name), 0) == 1, np.nan, world[name])
    return _labelled(values, model.mechanisms[name].scale)


def _labelled(values: Floats, scale: Scale) -> pd.api.extensions.ExtensionArray | Floats:
    if not isinstance(scale, Levels):
        if scale.counts:
            return pd.array(values, dtype="Int64")
        rounded = values.round(4 - math.floor(math.log10(scale.spread)))
        return rounded.clip(scale.knots[0], scale.knots[-1]) if scale.knots else rounded
    levels = [int(x) if not isinstance(x, str) and float(x).is_integer() else x for x in scale.levels]
    return pd.array(levels).take(np.nan_to_num(values, nan=-1).astype(int), allow_fill=True)
