"""The rank test, and the two models that make its result a proof.

Let J be the Jacobian of the observed law. If the query's gradient is outside J's row space, the query moves
along a direction that the data cannot see. We step that way, and return to the same observed law by
Gauss-Newton. Only a pair that then meets every tolerance counts, so rounding cannot cause a wrong no.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mgraph.reason.refute.family import Family
from mgraph.reason.refute.shape import Shape, States

MIN_PROBABILITY = 2e-4  # of every entry that is not a structural zero
MAX_OBSERVED_GAP = 1e-12  # relative, in every cell of the observed law
MIN_QUERY_GAP = 1.1e-5
PLAIN_QUERY_GAP = 0.05  # enough for a reader to see

NULL = 1e-10  # singular values below this share of the largest are zero
STILL = 1e-9  # a slower query is taken not to move
BRISK = 1e-3  # at a slower start, others are tried
FIRST_STRIDE = 0.8  # in log odds
NEWTON_STEPS = 12
STARTS, WALKS = 6, 2
MAX_JACOBIANS = 30  # no stride of a walk begins after so many


class EquivalentModels(NamedTuple):
    """Two models with the same observed law: each node's table, and the query's values."""

    tables: tuple[list[np.ndarray], list[np.ndarray]]
    answers: tuple[np.ndarray, np.ndarray]

    @property
    def gap(self) -> float:
        """Relative where a value is above 1, as a large ratio magnifies rounding."""
        one, other = self.answers
        return float((np.abs(one - other) / np.maximum(1, np.abs(one))).max())


class Direction(NamedTuple):
    """A direction that the data cannot see, and how fast a cell of the query rises along it."""

    speed: float
    direction: np.ndarray
    cell: int


@lru_cache(maxsize=4096)
def find_equivalent_models(
    shape: Shape, states: States, gap: float = MIN_QUERY_GAP
) -> tuple[EquivalentModels | None, int]:
    """Equivalent models that differ on the query, by `gap` if it is in reach, and the Jacobians taken."""
    starts: list[tuple[Direction, Family, np.ndarray]] = []
    jacobians = 0
    for seed in range(STARTS):
        family, jacobians = Family(shape, states, seed), jacobians + 1
        start = _settle(family, family.random_model(), None)
        if start is None:
            continue
        if (heading := _heading(family, start)) is None:
            break
        starts.append((heading, family, start))
        if heading.speed >= BRISK:
            break
    for heading, family, start in sorted(starts, key=lambda start: -start[0].speed)[:WALKS]:
        end = _walk(family, start, heading, gap, 1)
        pair = _pair(family, start, end)
        if pair.gap < MIN_QUERY_GAP:
            pair = _pair(family, _walk(family, start, heading, gap, -1), end)
        jacobians += family.jacobians
        if pair.gap >= MIN_QUERY_GAP:
            return pair, jacobians
    return None, jacobians


def _pair(family: Family, one: np.ndarray, other: np.ndarray) -> EquivalentModels:
    answers = family.answer(one)[0][0], family.answer(other)[0][0]
    return EquivalentModels((family.tables(one), family.tables(other)), answers)


def _has_form(shape: Shape) -> bool:
    return shape.question.contrast in ("linear", "logit")


def _heading(family: Family, model: np.ndarray, cell: int | None = None) -> Direction | None:
    """The rank test. Unless a cell is named, the heading is for the one that can rise fastest."""
    jacobian = family.observed(model)[1]
    if _has_form(family.shape):
        jacobian = np.vstack([jacobian, family.answer(model)[1][1:].T])
    _, sizes, directions = np.linalg.svd(np.linalg.qr(jacobian, mode="r"))
    unseen = directions[np.count_nonzero(sizes > NULL * max(sizes[0], 1)) :]
    if not len(unseen):
        return None
    rates = unseen @ family.answer(model)[0][1:].reshape(len(model), -1)
    speeds = np.linalg.norm(rates, axis=0)
    if cell is None:
        # Cells often tie; rounding must not choose among them.
        cell = int(np.argmax(speeds >= 0.999 * speeds.max()))
    if speeds[cell] < STILL:
        return None
    direction = rates[:, cell] @ unseen
    return Direction(float(speeds[cell]), direction / np.abs(direction).max(), cell)


def _walk(family: Family, start: np.ndarray, heading: Direction, gap: float, sign: int) -> np.ndarray:
    """A model with the observed law of `start`, as far above or below it as a few strides lead."""
    law, first = family.observed(start)[0], family.answer(start)[0][0]
    model, reached, stride = start, 0.0, FIRST_STRIDE
    limit = family.jacobians + MAX_JACOBIANS
    while family.jacobians < limit:
        moved = _settle(family, model + sign * stride * heading.direction, law)
        rise = -np.inf if moved is None else sign * (family.answer(moved)[0][0] - first).flat[heading.cell]
        if moved is None or rise <= reached:
            stride /= 3
            continue
        model, reached = moved, rise
        if reached >= gap * max(1, abs(first.flat[heading.cell])):
            break
        if (onward := _heading(family, model, heading.cell)) is None:
            break
        heading = onward
    return model


def _settle(family: Family, model: np.ndarray, law: np.ndarray | None) -> np.ndarray | None:
    """The nearby model that has the regression's form and, if given, this observed law."""
    for _ in range(NEWTON_STEPS):
        residual, jacobian = np.zeros(0), np.zeros((0, len(model)))
        if law is not None:
            reached, jacobian = family.observed(model)
            residual = reached - law
        if _has_form(family.shape):
            misfit = family.answer(model)[1]
            residual, jacobian = np.append(residual, misfit[0]), np.vstack([jacobian, misfit[1:].T])
        if np.abs(residual).max(initial=0) <= MAX_OBSERVED_GAP:
            return model if family.least_probability(model) >= MIN_PROBABILITY else None
        step = np.linalg.lstsq(jacobian, residual, rcond=NULL)[0]
        model = model - step / max(1, np.abs(step).max())
    return None
