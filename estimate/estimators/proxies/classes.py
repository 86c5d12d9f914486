"""A latent class model of yes-or-no items, fitted by EM: the confounder is one of a few classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Singles
from mgraph.estimate.estimators.proxies.anderson import EMStep, State, fixed_point
from mgraph.estimate.estimators.proxies.items import ItemBank
from mgraph.estimate.estimators.proxies.posterior import Context, Posterior, Tilt, normalized, refitted_gates

PSEUDO_ROWS = 0.5  # at the items' overall rates, in each class: half the weight of Jeffreys' prior


class ClassParameters(NamedTuple):
    angles: Floats  # classes by items: arcsine roots of the chances, whose errors are alike at any chance
    gates: Floats


class ClassInference(NamedTuple):
    posterior: Posterior
    totals: Floats


@dataclass(frozen=True)
class Answers:
    """Which items each row answers with a yes, then which proxies it has, in one matrix.

    An item is asked if the one before it in its chain is a yes, so `asked` can point into the same matrix.
    """

    matrix: Singles
    asked: Indices
    rates: Floats

    @classmethod
    def of(cls, items: ItemBank) -> Answers:
        (block,) = items.blocks
        first = np.diff(items.owners, prepend=-1) > 0
        asked = np.where(first, len(items) + items.owners, np.arange(len(items)) - 1)
        matrix = np.concatenate([block.values, block.seen[first].astype(block.values.dtype)])
        totals = matrix.sum(1, dtype=float)
        return cls(matrix, asked, (totals[: len(items)] + 0.5) / (totals[asked] + 1))


@dataclass(frozen=True)
class Classes:
    answers: Answers
    context: Context
    parameters: ClassParameters
    inferred: ClassInference | None = None
    converged: bool = False
    components = 0  # of Gaussians in U's prior

    def __str__(self) -> str:
        return f"{self.rank + 1} latent classes"

    @classmethod
    def from_shares(cls, answers: Answers, context: Context, shares: Floats) -> Classes:
        """A starting point, from a guess at each row's class."""
        sizes = np.array([shares[:, rows] @ context.weights[rows] + 1 for rows in context.members]).T
        gates = context.regress(np.log(sizes)[:, context.cells], context.weights)
        parameters = ClassParameters(_angles(answers, shares, context), gates - gates.mean(0))
        return cls(answers, context, parameters)

    @property
    def rank(self) -> int:
        return len(self.parameters.angles) - 1

    @property
    def posterior(self) -> Posterior:
        return self.found.posterior

    @cached_property
    def found(self) -> ClassInference:
        return self.inferred or self._inferred(self.parameters)

    @property
    def degrees(self) -> float:
        return self.parameters.angles.size + self.parameters.gates[1:].size

    @property
    def log_likelihood(self) -> float:
        return float(self.found.totals @ self.context.weights)

    def fitted(self, precision: float, limit: int) -> Classes:
        """The model after `limit` steps of EM, or once a step is under `precision` standard errors."""
        tolerance = precision * ((self.rank + 1) / self.context.size) ** 0.5
        state, found, converged = fixed_point(self.step, self.parameters, tolerance, limit)
        return replace(self, parameters=ClassParameters(*state), inferred=found, converged=converged)

    def step(self, state: State, tilt: Tilt | None = None) -> EMStep[ClassInference]:
        now = ClassParameters(*state)
        found = self._inferred(now)
        shares = (tilt.applied(found.posterior) if tilt else found.posterior).shares
        stepped = _angles(self.answers, shares, self.context), refitted_gates(now.gates, shares, self.context)
        return EMStep(stepped, found, float(found.totals @ self.context.weights))

    def row_likelihoods(self, now: ClassParameters, found: ClassInference) -> Floats:
        return self._inferred(now).totals

    def residuals(self) -> tuple[Singles, Floats]:
        """Items by rows: what the classes leave, at unit variance. Also each item's mean information."""
        matrix, asked = self.answers.matrix, self.answers.asked
        expected = _chances(self.parameters).T.astype(np.float32) @ self.posterior.shares
        residuals = matrix[: len(asked)] - matrix[asked] * expected
        information = np.einsum("jn,jn->j", residuals, residuals) / residuals.shape[1] + 1e-9
        return residuals / np.sqrt(information)[:, None], information

    def _inferred(self, now: ClassParameters) -> ClassInference:
        chances, dtype = _chances(now), self.answers.matrix.dtype
        terms = np.zeros((len(chances), len(self.answers.matrix)), dtype)
        terms[:, : chances.shape[1]] = np.log(chances / (1 - chances))
        terms[:, self.answers.asked] += np.log1p(-chances)
        logs = terms @ self.answers.matrix
        shares, totals = normalized(logs + self.context.log_gates(now.gates).astype(dtype))
        corners = np.broadcast_to(np.eye(len(shares))[..., None], (len(shares), *shares.shape))
        return ClassInference(Posterior(shares, corners, None), totals.astype(float))


def posterior_of(items: ItemBank, context: Context, parameters: ClassParameters) -> Posterior:
    """The posterior of rows that the model was not fitted to."""
    return Classes(Answers.of(items), context, parameters).posterior


def _chances(now: ClassParameters) -> Floats:
    return np.clip(np.sin(now.angles) ** 2, 1e-7, 1 - 1e-7)


def _angles(answers: Answers, shares: Floats, context: Context) -> Floats:
    """The M-step of the items, given each row's chance of each class."""
    counts = (shares * context.weights.astype(np.float32)).astype(np.float32, copy=False) @ answers.matrix.T
    yes, asked = counts[:, : len(answers.asked)].astype(float), counts[:, answers.asked].astype(float)
    return np.arcsin(np.sqrt(np.clip((yes + PSEUDO_ROWS * answers.rates) / (asked + PSEUDO_ROWS), 0, 1)))
