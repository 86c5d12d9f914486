"""Anderson acceleration, which finds the fixed point of an EM step quickly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, mul
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from mgraph.estimate.arrays import Floats

State: TypeAlias = Sequence[Floats]
T = TypeVar("T")

MEMORY = 8  # steps that are extrapolated from; this changes the speed, and not the fixed point


class EMStep(NamedTuple, Generic[T]):
    """One EM step: the next state, and what was learned of the state that it started from."""

    state: State
    found: T
    objective: float | None = None  # what the steps climb, if it comes cheaply


class FixedPoint(NamedTuple, Generic[T]):
    state: State
    found: T
    converged: bool


def fixed_point(
    step: Callable[[State], EMStep[T]], state: State, tolerance: float, limit: int, lead: int | None = None
) -> FixedPoint[T]:
    """Iterates until no part of the state moves by more than `tolerance`, in root mean square.

    Only the first `lead` parts steer the extrapolation and the stop. One that does harm is undone,
    so the thresholds for harm change only the path.
    """
    steps: list[Floats] = []
    images: list[State] = []
    best, smallest = -np.inf, np.inf
    for _ in range(limit):
        image, found, objective = step(state)
        moves = [(new - old).ravel() for new, old in zip(image[:lead], state, strict=False) if new.size]
        size = max(float(move @ move / len(move)) for move in moves) ** 0.5
        harmed = size > 4 * smallest if objective is None else objective < best - 0.5
        if len(steps) > 1 and (harmed or not np.isfinite(size)):
            state, steps, images, smallest = images[-1], [], [], np.inf
            continue
        kept = FixedPoint(state, found, bool(size < tolerance))
        if kept.converged:
            break
        best, smallest = -np.inf if objective is None else objective, min(size, smallest)
        steps = [*steps[1 - MEMORY :], np.concatenate([move / len(move) ** 0.25 for move in moves])]
        images = [*images[1 - MEMORY :], image]
        state = _extrapolated(np.array(steps), images)
    return kept


def _extrapolated(steps: Floats, images: list[State]) -> State:
    """The mixture of the last images whose steps come nearest to cancelling."""
    if len(images) == 1:
        return images[0]
    changes = steps[-1] - steps[:-1]
    gram = changes @ changes.T
    ridge = 1e-7 * np.trace(gram) + 1e-300
    shares = np.linalg.solve(gram + ridge * np.eye(len(gram)), changes @ steps[-1])
    mixture = [*shares.tolist(), 1 - float(shares.sum())]
    return [reduce(add, map(mul, mixture, parts)) for parts in zip(*images, strict=True)]
