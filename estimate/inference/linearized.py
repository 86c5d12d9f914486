"""Estimates that know how they depend on the data.

A row's influence on an estimate is the estimate's derivative in that row's sampling weight. For a weighted
mean it is (y - mean) / (sum of weights). Every estimator returns a `Linearized`, which records how it was
computed from the weights, so that the chain rule gives the influence of anything made from it: a contrast, a
pooled value, the difference between two estimators. The rule runs backward, and only on demand.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Hashable, Sequence
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.data.sample import SurveyDesign

# Takes the gradients of some outputs (along the first axis) in a value to their gradients in one input.
Pullback: TypeAlias = Callable[[Floats], Floats]
Operand: TypeAlias = "Linearized | NDArray[Any] | float"

BATCH_CELLS = 2**18  # derivatives worked on at once, so that they stay in the cache

_ages = count()


class Linearized:
    """A vector of estimates, with NaN where the data do not determine one.

    It is computed from its `inputs`, or else is a `source` that derivatives are taken in, or a constant.
    Arithmetic is by element, and a vector of length 1 stands for as many copies as are needed.
    """

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    def __init__(
        self, value: ArrayLike, *inputs: tuple[Linearized, Pullback], source: Hashable = None
    ) -> None:
        self.value: Floats = np.asarray(value, float)
        self.inputs, self.source = [pair for pair in inputs if pair[0].varies], source
        self.varies: bool = bool(self.inputs) or source is not None
        self._age = next(_ages)

    @property
    def defined(self) -> Mask:
        return np.isfinite(self.value)

    def __len__(self) -> int:
        return self.value.size

    def __add__(self, other: Operand) -> Linearized:
        other = _lifted(other)
        return elementwise(self.value + other.value, (self, 1.0), (other, 1.0))

    def __sub__(self, other: Operand) -> Linearized:
        other = _lifted(other)
        return elementwise(self.value - other.value, (self, 1.0), (other, -1.0))

    def __mul__(self, other: Operand) -> Linearized:
        other = _lifted(other)
        return elementwise(self.value * other.value, (self, other.value), (other, self.value))

    def __truediv__(self, other: Operand) -> Linearized:
        other = _lifted(other)
        divisor = np.where(other.value == 0, np.nan, other.value)
        quotient = self.value / divisor
        return elementwise(quotient, (self, 1 / divisor), (other, -quotient / divisor))

    def __rsub__(self, other: Operand) -> Linearized:
        return _lifted(other) - self

    def __rtruediv__(self, other: Operand) -> Linearized:
        return _lifted(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def take(self, places: Indices | Sequence[int]) -> Linearized:
        """The elements at these places, which may repeat."""
        index, shape = np.asarray(places, np.intp), self.value.shape

        def pull(up: Floats) -> Floats:
            outputs, taken = np.nonzero(up)
            down = np.bincount(outputs * len(self) + index[taken], up[outputs, taken], len(up) * len(self))
            return down.reshape(len(up), *shape).astype(float, copy=False)

        return Linearized(self.value.ravel()[index], (self, pull))

    def totals(self, groups: Indices) -> Linearized:
        """The sum of the elements in each group, the groups being numbered from 0."""
        return Linearized(np.bincount(groups, self.value), (self, lambda up: up[:, groups]))

    def where(self, kept: Mask, other: Operand) -> Linearized:
        """These elements where `kept` holds, and those of `other` elsewhere."""
        other = _lifted(other)
        return elementwise(np.where(kept, self.value, other.value), (self, kept), (other, ~kept))

    def gradients(self, places: Indices | Sequence[int], stops: Container = ()) -> dict[Any, Floats]:
        """The gradients of the elements at these places: in each source, or in the `stops` on the way."""
        seeds = np.zeros((len(places), len(self)))
        seeds[np.arange(len(places)), places] = 1
        pending, queue = {self: seeds}, [(-self._age, self)] * self.varies
        found: dict[Hashable, Floats] = {}
        with np.errstate(all="ignore"):
            while queue:
                step = heapq.heappop(queue)[1]  # the youngest, so all that was made from it is done
                up = pending.pop(step)
                if step in stops or step.source is not None:
                    _accumulate(found, step if step in stops else step.source, up)
                elif up.any():
                    for operand, pull in step.inputs:
                        if operand not in pending:
                            heapq.heappush(queue, (-operand._age, operand))
                        _accumulate(pending, operand, pull(up))
        return found

    def influence(self, design: SurveyDesign, places: Indices | Sequence[int] | None = None) -> Floats:
        """The influence of each of the design's rows on each element, or on those at `places`."""
        places = range(len(self)) if places is None else places
        found = self.gradients(places)
        if found.keys() - {design}:
            raise ValueError("The value rests on the rows of another sample.")
        return found[design] if found else np.zeros((len(places), len(design.weights)))

    def batches(self, places: Indices) -> list[Indices]:
        """The places, in runs whose gradients are small enough to take together."""
        steps, waiting = {self}, [self]
        while waiting:
            fresh = {operand for operand, _ in waiting.pop().inputs} - steps
            steps |= fresh
            waiting += fresh
        size = max(1, BATCH_CELLS // max(1, *map(len, steps)))
        return [places[start : start + size] for start in range(0, len(places), size)]


def weights_of(design: SurveyDesign) -> Linearized:
    """The sampling weights, from which every estimate is computed."""
    return Linearized(design.weights, source=design)


def with_influence(
    values: ArrayLike, influence: Sequence[Floats] | Floats, weights: Linearized
) -> Linearized:
    """Estimates whose derivatives in the `weights` are known already, one array for each estimate."""

    def pull(up: Floats) -> Floats:
        down = np.zeros((len(up), len(weights)))
        for output, place in np.argwhere(up).tolist():
            down[output] += up[output, place] * influence[place]
        return down

    return Linearized(values, (weights, pull))


def elementwise(value: Floats, *partials: tuple[Linearized, NDArray[Any] | float]) -> Linearized:
    """A value whose elements have these partial derivatives in the same elements of its operands.

    An undefined derivative counts as 0, so that an undefined element does not spoil the others.
    """

    def pull(size: int, derivative: NDArray[Any] | float, up: Floats) -> Floats:
        down = up * np.where(np.isfinite(derivative), derivative, 0)
        return down if down.shape[1] == size else down.sum(axis=1, keepdims=True)

    return Linearized(value, *((each, partial(pull, len(each), derivative)) for each, derivative in partials))


def concatenate(parts: Sequence[Linearized]) -> Linearized:
    ends = np.cumsum([len(part) for part in parts]).tolist()
    pulls = [itemgetter(np.s_[:, end - len(part) : end]) for part, end in zip(parts, ends, strict=True)]
    return Linearized(np.concatenate([part.value for part in parts]), *zip(parts, pulls, strict=True))


def _lifted(operand: Operand) -> Linearized:
    return operand if isinstance(operand, Linearized) else Linearized(np.atleast_1d(operand))


def _accumulate(totals: dict[Any, Floats], key: Hashable, gradient: Floats) -> None:
    totals[key] = totals[key] + gradient if key in totals else gradient
