"""Fits the regressions of a compiled formula, and gives each closed function its value on the rows.

To first order an estimate is a weighted sum of each regression's predictions. The Riesz representer turns
that into a weighted sum over the regression's own rows: for an outcome model it is the inverse propensity,
and for a propensity it is the outcome model. Adding the representer times the residuals is the one-step
correction, which removes the regression's first-order error. What the representer leaves unbalanced passes
through the model's estimating equations, so the influence counts the fitting of every model.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.data.sample import Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.one_step.functions import (
    Argument,
    Donor,
    Equals,
    Function,
    Level,
    Nuisance,
    Numeric,
    Own,
    Power,
    Prediction,
    Scalar,
    Sum,
    Switch,
    operands,
)
from mgraph.estimate.estimators.one_step.support import Support
from mgraph.estimate.inference.linearized import Linearized, elementwise, weights_of, with_influence
from mgraph.estimate.inference.small_samples import leave_one_out
from mgraph.estimate.models.base import Model, information_weights, is_binary
from mgraph.estimate.models.basis import Feature, basis_for
from mgraph.estimate.models.cells import CellMeans
from mgraph.estimate.models.gam import GAM
from mgraph.estimate.models.learner import CrossFit, Learners
from mgraph.estimate.models.scoring import IDENTITY, LOGIT, LinkFunction
from mgraph.estimate.options import Options
from mgraph.model.nodes import Binned, Node, spell_all

FEWEST_ROWS = 10  # for any model; it also needs more rows than coefficients of straight lines
LEAST_LEARNED = 0.01  # a learner's propensity is raised to this, as by default in Python's DoubleML
_CORRECTION = Linearized([0.0], source="correction")  # an estimate's gradient in this is its correction

# From a prediction and an estimate's gradient in it, to weights on the regression's rows, if there are any.
Representer: TypeAlias = Callable[["Fits", Prediction, Floats], Floats | None]


class FittedNuisance(NamedTuple):
    rows: Indices
    features: list[Feature]
    model: Model
    learned: CrossFit | None  # it predicts in the model's place
    residuals: Linearized  # and one more element, whose gradient is the correction


class Corrected(NamedTuple):
    """A one-step estimate, with its derivatives in each row's weight and, per unit of weight, its outcome."""

    value: float
    influence: Floats
    response: Floats


@dataclass(eq=False)
class Fits:
    """A function's value is over all the rows, or of length 1 if it is the same in each; NaN if undefined."""

    sample: Sample
    outcome: Node  # whose implied weights are wanted
    representer: Representer | None = None  # without one, there is no correction
    default: Callable[[Sequence[Feature], Indices, Floats, Floats, LinkFunction], Model] = GAM
    options: Options = field(default_factory=Options)
    given: Collection[Node] = ()  # the query's conditions, which narrow the population
    merged: bool = False  # the rows stand for several each, so only cell means will do

    def __post_init__(self) -> None:
        self.made: dict[Nuisance, FittedNuisance | None] = {}
        self.support = Support(self.sample, self.given)
        self.faults, self.warnings = list[str](), list[str]()
        basis = cache(partial(basis_for, self.sample))
        self.feature = cache(lambda argument: Feature(basis(argument.node), self._column(argument)))
        self._predictions, self._weights = cache(self._predict), weights_of(self.sample.design)
        learner = self.options.learner
        self._learners = None if learner is None else Learners(learner, self.sample.design, self.options.seed)

    def value(self, function: Function) -> Linearized:
        """The plug-in value."""
        if isinstance(function, Prediction):
            return self._predictions(function)
        if isinstance(function, Scalar):
            return Linearized([function.value])
        if isinstance(function, Numeric | Equals):
            argument = function.argument
            if isinstance(function, Numeric):
                values = self.sample.numbers(argument.node, self._column(argument))
            else:
                read = replace(argument, node=Binned(str(argument.node))) if function.binned else argument
                values = self._column(read) == function.place
            return Linearized(values, source="outcome" if argument == Own(self.outcome) else None)
        parts = [self.value(part) for part in operands(function)]
        if isinstance(function, Power):
            base, power = parts[0].value, float(function.exponent)
            base = np.where(base == 0, np.nan, base) if power < 0 else base
            return elementwise(base**power, (parts[0], power * base ** (power - 1)))
        if isinstance(function, Switch):
            chosen = [self._column(function.argument) == place for place in range(len(parts))]
            selected = np.select(chosen, [part.value for part in parts], np.nan)
            return elementwise(selected, *zip(parts, chosen, strict=True))
        if isinstance(function, Sum):
            return sum(parts, Linearized([0.0]))
        return reduce(_times, parts) if parts else Linearized([1.0])

    @np.errstate(all="ignore")
    def corrected(self, plug_in: Linearized, place: int = 0) -> Corrected:
        """One element of an estimate that was made from these fits, after its correction."""
        design, nothing = self.sample.design, np.zeros((1, len(self.sample)))
        found = plug_in.gradients([place]) if plug_in.defined[place] else {}
        value = plug_in.value[place] + found.get(_CORRECTION.source, nothing)[0, 0]
        response = found.get("outcome", nothing)[0] / np.where(design.weights > 0, design.weights, 1)
        return Corrected(float(value), found.get(design, nothing)[0], response)

    def linearized(self, estimates: Sequence[Corrected]) -> Linearized:
        values, influence, _ = zip(*estimates, strict=True)
        return with_influence(values, influence, self._weights)

    def fit(self, nuisance: Nuisance) -> FittedNuisance | None:
        """None if the data cannot support the regression, and then `support` or `faults` says why."""
        if nuisance not in self.made:
            self.made[nuisance] = self._fit(nuisance)
        return self.made[nuisance]

    def rows(self, nuisance: Nuisance) -> tuple[Indices, Linearized] | None:
        """The rows that a regression uses, and the factors of their sampling weights, if it can be fitted."""
        factors, own = self.value(nuisance.weight), [f.node for f in nuisance.features if isinstance(f, Own)]
        rows = np.flatnonzero(self.sample.where(nuisance.held, own) & (factors.value != 0))
        if not len(rows):
            self.support.empty.append(nuisance.held)
            return None
        factors = on_rows(factors, rows)
        return None if self.support.lacks_a_level(nuisance) or not factors.defined.all() else (rows, factors)

    def model(
        self, features: Sequence[Feature], rows: Indices, target: Floats, weights: Floats, link: LinkFunction
    ) -> Model:
        weights = information_weights(self.sample.design, rows, weights)
        return self.default(features, rows, target, weights, link)

    def bounded(self, propensities: Floats) -> Floats:
        """A learner's propensities, which may have been 0, or below, for what in fact happened."""
        if (propensities < LEAST_LEARNED).any():
            self.warnings.append(
                f"The learner gave some rows a propensity below {LEAST_LEARNED}, which was raised to that."
            )
        return np.clip(propensities, LEAST_LEARNED, 1)

    def _column(self, argument: Argument) -> Floats:
        if isinstance(argument, Level):
            return np.array([argument.place], float)
        values = self.sample[argument.node]
        if isinstance(argument, Donor):
            among = np.flatnonzero(self.sample.where(seen=argument.among))
            drawn = np.random.default_rng([self.options.seed, argument.draw]).permutation(len(values))
            return values[among[drawn % len(among)]] if len(among) else values
        return values

    def _fit(self, nuisance: Nuisance) -> FittedNuisance | None:
        if (found := self.rows(nuisance)) is None:
            return None
        (rows, factors), sampling = found, on_rows(self._weights, found[0])
        target, weights = on_rows(self.value(nuisance.target), rows), sampling.value * factors.value
        if not target.defined.all():
            return None
        features, values, learned = [self.feature(each) for each in nuisance.features], target.value, None
        model: Model | None = CellMeans.if_filled(features, rows, values, weights, nuisance.propensity)
        if model is None:
            if self.merged:
                raise Unsupported("a model needs the rows themselves, not their counts")
            if len(rows) < (fewest := max(FEWEST_ROWS, len(features) + 2)):
                names = spell_all(each.node for each in nuisance.features)
                self.faults.append(
                    f"The sample is too small: a model on {names} has {len(rows)} complete cases, and needs "
                    f"at least {fewest}."
                )
                return None
            binary = bool(np.ptp(values)) and is_binary(values) and not nuisance.linear
            model = self.model(features, rows, values, weights, LOGIT if binary else IDENTITY)
            if self._learners:
                learned = self._learners.fit(features, rows, values, weights, nuisance.propensity)
        padded = np.r_[values - (learned.predict(features, rows) if learned else model.fitted), 0]
        residuals = padded[:-1]

        def through_sampling(up: Floats) -> Floats:
            return up[:, :-1] * leave_one_out(residuals, 0 if learned else model.leverage) / sampling.value

        linearized = Linearized(
            padded,
            (target, lambda up: up[:, :-1]),
            (factors, lambda up: up[:, :-1] * residuals / factors.value),
            (sampling, through_sampling),
            (_CORRECTION, lambda up: up[:, -1:]),
        )
        return FittedNuisance(rows, features, model, learned, linearized)

    def _predict(self, prediction: Prediction) -> Linearized:
        if (fit := self.fit(prediction.regression)) is None:
            return Linearized([np.nan])
        model, features = fit.model, [self.feature(argument) for argument in prediction.at]
        usable = np.ones(max((len(each.values) for each in features), default=1), bool)
        for argument, feature, trained in zip(prediction.at, features, fit.features, strict=True):
            usable &= self.support.met(argument.node, feature.values, trained, fit.rows)
        if isinstance(model, GAM) and not prediction.regression.propensity:
            usable &= self.support.overlapping(prediction, fit.rows)
        values = np.full(len(usable), np.nan)
        values[usable] = (fit.learned or model).predict(features, np.flatnonzero(usable))
        if fit.learned and prediction.regression.propensity:
            values = self.bounded(values)

        def pull(up: Floats) -> Floats:
            """From an estimate's gradient in the predictions to that in the residuals and the correction."""
            (slopes,) = up
            rows = np.flatnonzero(slopes)
            means = model.predict(features, rows) if fit.learned else values[rows]
            gradient = model.gradient(features, rows, slopes[rows], means)
            if self.representer is None or isinstance(model, CellMeans):
                return np.r_[model.response(gradient), 0][None]
            if (weights := self.representer(self, prediction, slopes)) is None:
                weights = np.zeros(len(fit.rows))
                if isinstance(model, GAM):
                    weights = model.undersmoothed(features, rows, slopes[rows] * model.link.variance(means))
            unbalanced = gradient - model.gradient(fit.features, fit.rows, weights, model.fitted)
            total = weights + model.response(unbalanced)
            return np.r_[total, (total if fit.learned else weights) @ fit.residuals.value[:-1]][None]

        return Linearized(values, (fit.residuals, pull))


def on_rows(values: Linearized, rows: Indices) -> Linearized:
    """A function's values in these rows, which are in order. They are copied only if need be."""
    if len(values) == 1:
        return elementwise(np.broadcast_to(values.value, len(rows)), (values, 1.0))
    return values if len(values) == len(rows) else values.take(rows)


def _times(first: Linearized, second: Linearized) -> Linearized:
    """The product, in which what has no weight may be undefined."""
    value = np.where((first.value == 0) | (second.value == 0), 0, first.value * second.value)
    return elementwise(value, (first, second.value), (second, first.value))
