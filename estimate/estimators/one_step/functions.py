"""What a formula compiles to: arithmetic on the predictions of regressions.

A function is closed once no `Variate` is among its arguments. It then has a value on each row of the sample.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from mgraph.estimate.data.sample import Stratum
from mgraph.model.nodes import Node


@dataclass(frozen=True)
class Variate:
    """A variable that a sum runs over. Two sums over one node have different numbers."""

    node: Node
    number: int


@dataclass(frozen=True)
class Level:
    """A node held at a position in its levels or, if continuous, at a value."""

    node: Node
    place: float


@dataclass(frozen=True)
class Own:
    """The row's own value."""

    node: Node


@dataclass(frozen=True)
class Donor:
    """The value in another row, drawn at random from those where all of `among` are observed."""

    node: Node
    among: tuple[Node, ...]
    draw: int


Argument: TypeAlias = Variate | Level | Own | Donor
Arguments: TypeAlias = Collection[Argument]
Renaming: TypeAlias = Mapping[Argument, Argument]


@dataclass(frozen=True)
class Scalar:
    value: float


@dataclass(frozen=True)
class Numeric:
    """An argument's numeric value."""

    argument: Argument


@dataclass(frozen=True)
class Equals:
    """1 where an argument, or the interval that it falls in, is at a position; else 0."""

    argument: Argument
    place: float
    binned: bool = False


@dataclass(frozen=True)
class Sum:
    parts: tuple[Function, ...]


@dataclass(frozen=True)
class Product:
    parts: tuple[Function, ...]


@dataclass(frozen=True)
class Power:
    base: Function
    exponent: int


@dataclass(frozen=True)
class Switch:
    """One option for each level of an argument."""

    argument: Argument
    options: tuple[Function, ...]


@dataclass(frozen=True)
class Nuisance:
    """A regression that the estimate needs: the weighted mean of a closed function given the features, among
    the rows that meet the conditions in `held`."""

    target: Function
    features: tuple[Argument, ...] = ()
    held: Stratum = ()
    weight: Function = Product(())
    covers: tuple[Own | Level, ...] = ()  # its rows stand for all the levels of these that the data hold
    propensity: bool = False  # it divides, so a stratum where it is 0 has no complete case
    linear: bool = False  # even if the target is 0 or 1

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.target, self.features, self.held))


@dataclass(frozen=True)
class Prediction:
    """A regression's value with its features set to these arguments."""

    regression: Nuisance
    at: tuple[Argument, ...] = ()


Function: TypeAlias = Scalar | Numeric | Equals | Sum | Product | Power | Switch | Prediction

ONE = Product(())


def product(functions: Iterable[Function]) -> Function:
    parts = [part for function in functions for part in factors(function)]
    return parts[0] if len(parts) == 1 else Product(tuple(parts))


def factors(function: Function) -> tuple[Function, ...]:
    return function.parts if isinstance(function, Product) else (function,)


def complement(function: Function) -> Function:
    return Sum((ONE, Product((Scalar(-1), function))))


def operands(function: Function) -> tuple[Function, ...]:
    if isinstance(function, Sum | Product):
        return function.parts
    if isinstance(function, Switch):
        return function.options
    return (function.base,) if isinstance(function, Power) else ()


def variates_in(function: Function) -> set[Variate]:
    arguments: tuple[Argument, ...] = ()
    if isinstance(function, Prediction):
        arguments = function.at
    elif isinstance(function, Numeric | Equals | Switch):
        arguments = (function.argument,)
    found = {argument for argument in arguments if isinstance(argument, Variate)}
    return found.union(*map(variates_in, operands(function)))


def substitute(function: Function, arguments: Renaming) -> Function:
    if isinstance(function, Prediction):
        return replace(function, at=tuple(arguments.get(argument, argument) for argument in function.at))
    if isinstance(function, Numeric | Equals):
        return replace(function, argument=arguments.get(function.argument, function.argument))
    if isinstance(function, Scalar):
        return function
    parts = tuple(substitute(part, arguments) for part in operands(function))
    if isinstance(function, Switch):
        argument = arguments.get(function.argument, function.argument)
        return parts[int(argument.place)] if isinstance(argument, Level) else Switch(argument, parts)
    return Power(parts[0], function.exponent) if isinstance(function, Power) else type(function)(parts)
