"""The rows of an adjustment for a hidden confounder, as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.patterns import number_patterns
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.estimators.proxies.posterior import Context
from mgraph.estimate.inference.linearized import Linearized, weights_of

ROWS_PER_FEATURE = 15  # the rule of thumb for a regression without shrinkage is 10 or 15


@dataclass(frozen=True)
class Cohort:
    """A group is one arm of one subgroup, and its number is subgroup * arms + arm.

    The target for a group is the mean outcome of its whole subgroup, had all been in that arm.
    """

    subgroups: Indices
    treatments: Indices  # each row's arm; -1 if it is missing
    fitted: Mask  # the rows that enter the outcome's model
    arms: int
    group_count: int
    weighting: Linearized  # the sampling weights, scaled to add up to the effective number of rows
    stands_for: Floats  # how many rows each one stands for, if those with a gap in a covariate are left out
    covariates: Floats  # standardized
    nonlinear: Floats  # their curves and products, the most useful first
    direct: Floats  # the terms that act on the proxies directly

    @classmethod
    def of_two_arms(cls, treatments: Indices) -> Cohort:
        """With no covariate, no gap and equal weights."""
        ones, none = np.ones(len(treatments)), np.zeros((0, len(treatments)))
        weighting = weights_of(SurveyDesign.weighted(ones))
        return cls(0 * treatments, treatments, ones > 0, 2, 2, weighting, ones, none, none, none)

    @property
    def weights(self) -> Floats:
        return self.weighting.value

    @cached_property
    def groups(self) -> Indices:
        """Each row's group; -1 if it does not enter the outcome's model."""
        return np.where(self.fitted, self.subgroups * self.arms + self.treatments, -1)

    @cached_property
    def targets(self) -> list[int]:
        """The groups that have a complete case."""
        return np.unique(self.groups[self.fitted]).tolist()

    @cached_property
    def shares(self) -> Floats:
        """Targets by rows: each row's part in the target's mean, per unit of its weight."""
        parts = (self.subgroups == np.array(self.targets)[:, None] // self.arms) * self.stands_for
        return parts / (parts @ self.weights)[:, None]

    @cached_property
    def context(self) -> Context:
        """What U's prior depends on. A gap in the treatment or the outcome may depend on U, so it counts."""
        keys = (self.subgroups, self.group_count), (self.treatments + 1, self.arms + 1), (self.fitted * 1, 2)
        cells, examples = number_patterns(keys, len(self.fitted))
        design, ones = self.design(cells, len(examples)), np.ones((1, len(cells)))
        context = Context(cells, design, self.weights, ones)
        # A curve that found no room in the design must stay out here too, or U would be defined net of it.
        left = self.direct - context.regress(self.direct, self.weights) @ design
        return replace(context, known=np.vstack([ones, self.direct[left.std(1) < 1e-3]]))

    def design(self, groups: Indices, count: int) -> Floats:
        """An intercept for each group, and the covariates; then, if the rows allow, their nonlinear terms and
        each group's own slopes."""
        members = (groups == np.arange(count)[:, None]).astype(float)
        nonlinear, own_slopes = self._room
        parts = [members, self.covariates, self.nonlinear[:nonlinear]]
        return np.vstack(parts + [member * self.covariates for member in members[1:] if own_slopes])

    @property
    def own_slopes(self) -> int:
        """How many terms, the last of the outcome's design, are the groups' own slopes."""
        return self._room[1] * (self.group_count - 1) * len(self.covariates)

    @cached_property
    def _room(self) -> tuple[int, bool]:
        """How many nonlinear terms the rows allow, and whether own slopes too, in up to half the room."""
        sizes = np.bincount(self.groups[self.fitted])
        spare = sizes.sum() // ROWS_PER_FEATURE - len(self.covariates)
        own = (self.group_count - 1) * len(self.covariates)
        slopes = own <= spare / 2 and sizes[sizes > 0].min() >= ROWS_PER_FEATURE / 2 * len(self.covariates)
        return max(0, int(spare - slopes * own)), bool(slopes)


class AdjustedMeans(NamedTuple):
    """A method's estimate of each of a cohort's targets."""

    value: Linearized
    implied: Floats  # targets by rows: the weight that each outcome gets, per unit of the row's own
    description: str
