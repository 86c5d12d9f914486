"""The means of any number of targets given the same variables, for tests and for imputation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.patterns import patterns_of
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.models.base import Model, information_weights, is_binary
from mgraph.estimate.models.basis import Dummies, Feature, basis_for
from mgraph.estimate.models.cells import CellMeans
from mgraph.estimate.models.gam import GAM
from mgraph.estimate.models.scoring import IDENTITY, LOGIT
from mgraph.model.nodes import Node


def strata_of(sample: Sample, nodes: Sequence[Node]) -> Indices | None:
    """Each row's combination of levels, a gap being a level; or None if a node is continuous."""
    return patterns_of(sample, nodes)[0] if all(map(sample.level_count, nodes)) else None


class ConditionalMeans:
    """Means given `nodes`: exact within `strata` if those are given, and else by the default model."""

    def __init__(self, sample: Sample, nodes: Sequence[Node], strata: Indices | None) -> None:
        self._design, self.exact = sample.design, strata is not None
        if strata is None:
            self._features = [Feature(basis_for(sample, node), sample[node]) for node in nodes]
        else:
            self._features = [Feature(Dummies(places := strata.astype(float)), places)]

    def of(self, target: Floats, rows: Mask, at: Mask) -> Floats:
        """The target's mean, fitted on `rows` and predicted `at` others in the same strata; 0 elsewhere."""
        fitted, features, means = np.flatnonzero(rows), self._features, np.zeros(len(target))
        target, weights = target[rows], self._design.weights[rows]
        model: Model
        if self.exact:
            model = CellMeans(features, fitted, target, weights)
        elif np.ptp(target):
            weights = information_weights(self._design, fitted, weights)
            model = GAM(features, fitted, target, weights, LOGIT if is_binary(target) else IDENTITY)
        else:
            return at * target[0]
        means[at] = model.fitted if at is rows else model.predict(features, np.flatnonzero(at))
        return means
