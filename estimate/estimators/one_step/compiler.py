"""Compiles a formula to regressions.

A sum over the variables of a distribution is the regression, on its conditions, of all that depends on those
variables. So a sum over covariates is an average over rows, nested sums are sequential regressions, and a
denominator that depends on the summed variables is a weight.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, permutations

from sympy import Add, Basic, Mul, Pow

from mgraph.estimate.data.sample import Sample
from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.one_step.conditionals import MAX_CASES, Conditionals
from mgraph.estimate.estimators.one_step.densities import (
    Density,
    Form,
    cancel,
    density_of,
    held_indicators,
    merge,
    odds,
    ordered,
    split,
)
from mgraph.estimate.estimators.one_step.functions import (
    Argument,
    Equals,
    Function,
    Level,
    Nuisance,
    Numeric,
    Own,
    Power,
    Prediction,
    Renaming,
    Scalar,
    Sum,
    Switch,
    Variate,
    factors,
    product,
    substitute,
    variates_in,
)
from mgraph.model.expression import At, Expectation, Named, SumOver, Term, ValueOf
from mgraph.model.nodes import Binned, Event, Node

MAX_STEPS = 3000
NO_REGRESSION = "its formula holds a density that no regression stands for"

Scope = Mapping[Node, Argument]


class Compiler:
    """Means are taken of the value less `center`. No model pools across the levels of the nodes `apart`."""

    def __init__(self, sample: Sample, center: float = 0.0, apart: Collection[Node] = ()) -> None:
        self.sample, self.center, self.conditionals = sample, center, Conditionals(sample, apart)
        self._numbers = count()

    def scalar(self, formula: Basic, scope: Scope) -> Function:
        """The formula as a function of the scope's arguments, which is closed if those are all levels."""
        parts = [self._function(self._close(form)) for form in self._forms(formula, scope)]
        return parts[0] if len(parts) == 1 else Sum(tuple(parts))

    def curve(self, formula: Basic, scope: Scope, nodes: Sequence[Node]) -> Function:
        """The formula at each row's own values of some free nodes."""
        free: dict[Node, Argument] = {node: Variate(node, next(self._numbers)) for node in nodes}
        own: Renaming = {argument: Own(node) for node, argument in free.items()}
        return substitute(self.scalar(formula, {**scope, **free}), own)

    def weighting(self, formula: Basic, scope: Scope, outcome: Node, terms: Sequence[Node]) -> Nuisance:
        """Rows and weights under which the outcome, given the terms, has the formula's distribution."""
        kept = {node: Variate(node, next(self._numbers)) for node in (outcome, *terms)}
        form, *others = self._forms(formula, {**scope, **kept})
        moving = {kept[outcome], *form.pending}  # a factor without these is a function of the terms alone
        form.densities = [density for density in form.densities if density.arguments & moving]
        form.functions = [function for function in form.functions if variates_in(function) & moving]
        while merge(form.densities):
            pass
        joint = [density for density in form.densities if density.power == 1 and moving <= density.of]
        if others or not joint or not set(kept.values()) <= joint[0].arguments:
            raise self._refusal(form.densities, "it does not weight the complete cases")
        form.densities.remove(joint[0])
        own: Renaming = {each: Own(each.node) for each in joint[0].arguments if isinstance(each, Variate)}
        weight = substitute(self._function(form), own)
        levels = [argument for argument in ordered(joint[0].arguments) if isinstance(argument, Level)]
        if not all(map(self.conditionals.categorical, levels)):
            raise self._refusal(joint, "it holds a continuous variable at one value")
        covers = tuple(Own(each.node) for each in form.pending if self.conditionals.categorical(each))
        held = tuple((level.node, level.place) for level in levels)
        return Nuisance(Numeric(Own(outcome)), tuple(map(Own, terms)), held, weight, covers)

    def _forms(self, formula: Basic, scope: Scope) -> list[Form]:
        """The formula multiplied out: a sum of products, each with the sums that it has yet to carry out."""
        self._step()
        if isinstance(formula, Expectation):
            outcome, given = Numeric(Own(formula.of[0].node)), self._arguments(formula.given, scope)
            return [Form([self._centered(self.conditionals.predict(outcome, given))])]
        if isinstance(formula, Term):
            return [self._density(self._arguments(formula.of, scope), self._arguments(formula.given, scope))]
        if isinstance(formula, ValueOf):
            return [Form([self._centered(Numeric(scope[formula.node]))])]
        if isinstance(formula, Named):
            return self._forms(formula.body, scope)
        if isinstance(formula, At):
            levels = {node: Level(node, self.sample.position(node, v)) for node, v in formula.levels.items()}
            return self._forms(formula.body, {**scope, **levels})
        if isinstance(formula, SumOver):
            bound = {node: Variate(node, next(self._numbers)) for node in formula.nodes}
            summed = Form(pending=list(bound.values()))
            return [form * summed for form in self._forms(formula.body, {**scope, **bound})]
        if isinstance(formula, Mul):
            forms = [Form()]
            for factor in formula.args:
                forms = [first * second for second in self._forms(factor, scope) for first in forms]
                if len(forms) > MAX_CASES:
                    raise Unsupported("its formula is too long to fit models to")
            return forms
        if isinstance(formula, Add):
            return [form for part in formula.args for form in self._forms(part, scope)]
        if isinstance(formula, Pow) and formula.exp.is_Integer:
            return [self._power(self._forms(formula.base, scope), int(formula.exp))]
        if formula.is_Number:
            return [Form([Scalar(float(formula))])]
        raise Unsupported(f"it holds {type(formula).__name__} inside a distribution")

    def _step(self) -> None:
        if next(self._numbers) > MAX_STEPS:
            raise Unsupported("its formula is too long to fit models to")

    def _density(self, of: frozenset[Argument], given: frozenset[Argument]) -> Form:
        """The term P(of | given). Given a variable, its interval is known, and takes no model."""
        form, known = Form(), {argument.node: argument for argument in of | given}
        for argument in of:
            if isinstance(argument.node, Binned) and known.get(argument.node.of) in given:
                value, levels = known[argument.node.of], self.conditionals.levels(argument)
                tests = tuple(Equals(value, level.place, binned=True) for level in levels)
                form.functions.append(substitute(Switch(argument, tests), {}))
                of -= {argument}
        form.densities += density_of(of, given)
        return form

    def _power(self, forms: list[Form], exponent: int) -> Form:
        forms = [self._close(form) for form in forms]
        shared = Counter(forms[0].densities)
        for form in forms:
            shared &= Counter(form.densities)
        functions = forms[0].functions
        if len(forms) > 1:
            rest = (Form(each.functions, [*(Counter(each.densities) - shared).elements()]) for each in forms)
            functions = [Sum(tuple(map(self._function, rest)))]
        sign = 1 if exponent > 0 else -1
        densities = [replace(density, power=sign * density.power) for density in shared.elements()]
        return Form([Power(function, exponent) for function in functions], densities * abs(exponent))

    def _close(self, form: Form) -> Form:
        """The form with its sums carried out, by the first rewriting that applies, until none is pending."""
        form = form * Form()
        cancel(form.densities)
        while form.pending:
            self._step()
            pending = set(form.pending)
            for density in list(filter(self.conditionals.tabular, form.densities)):
                if density.arguments & pending and (density.power < 0 or not density.of & pending):
                    self._tabulate(form, density)
            if not (
                self._integrate(form, whole=True)
                or odds(form.densities)
                or split(form.densities)
                or self._integrate(form, whole=False)
                or merge(form.densities)
                or self._enumerate(form)
            ):
                raise self._refusal(form.densities, NO_REGRESSION)
            cancel(form.densities)
            _weigh(form.functions)
        return form

    def _integrate(self, form: Form, whole: bool) -> bool:
        """Sums over the variables of one density that no other density mentions, if there are any."""
        choices, cases = [], self.conditionals.cases
        mentions = Counter(argument for density in form.densities for argument in density.arguments)
        for density in form.densities:
            pending = density.of.intersection(form.pending)
            summed = {argument for argument in pending if mentions[argument] == 1}
            if density.power == 1 and summed and (summed == pending or not whole):
                inside = [function for function in form.functions if variates_in(function) & summed]
                rest = set().union(*map(variates_in, inside)) - density.arguments
                # Best if the integrand needs nothing else; next, if either side can be written out by levels.
                cost = bool(rest) + (min(cases(summed), cases(rest)) > MAX_CASES)
                choices.append((cost, density, summed, inside, rest))
        if not choices:
            return False
        _, density, summed, inside, rest = min(choices, key=lambda choice: choice[0])
        form.densities.remove(density)
        form.pending = [argument for argument in form.pending if argument not in summed]
        form.functions = [function for function in form.functions if function not in inside]
        left, given = density.of - summed, density.given
        if inside and rest and cases(summed) <= min(MAX_CASES, cases(rest)):
            shares = self.conditionals.probability(Density(frozenset(summed), density.arguments - summed))
            form.functions.append(self.conditionals.total(product([shares, *inside]), summed))
        elif inside:
            levels = (each for each in left - held_indicators(left) if isinstance(each, Level))
            events = set(filter(self.conditionals.categorical, levels))
            left, averaged = left - events, summed | events
            form.functions.append(self.conditionals.average(product(inside), averaged, left | given, rest))
        form.densities += density_of(left, given)
        return True

    def _enumerate(self, form: Form) -> bool:
        """Writes out the sum over one categorical variable, if there is one that only tables hold."""
        for argument in form.pending:
            densities = [density for density in form.densities if argument in density.arguments]
            tabular = all(map(self.conditionals.tabular, densities))
            if tabular and self.conditionals.cases([argument]) <= MAX_CASES:
                for density in densities:
                    self._tabulate(form, density)
                inside = [function for function in form.functions if argument in variates_in(function)]
                form.functions = [function for function in form.functions if function not in inside]
                form.functions.append(self.conditionals.total(product(inside), [argument]))
                form.pending.remove(argument)
                return True
        return False

    def _function(self, form: Form) -> Function:
        """The form as one function. Every density of a continuous variable must have cancelled."""
        densities = list(form.densities)
        cancel(densities)
        while not all(map(self.conditionals.tabular, densities)):
            if not (odds(densities) or split(densities)):
                raise self._refusal(densities, NO_REGRESSION)
        functions = [*form.functions, *map(self.conditionals.probability, densities)]
        _weigh(functions)
        return product(functions)

    def _tabulate(self, form: Form, density: Density) -> None:
        form.densities.remove(density)
        form.functions.append(self.conditionals.probability(density))

    def _arguments(self, events: Iterable[Event], scope: Scope) -> frozenset[Argument]:
        place = self.sample.position
        return frozenset(scope[node] if at is None else Level(node, place(node, at)) for node, at in events)

    def _centered(self, function: Function) -> Function:
        return Sum((function, Scalar(-self.center))) if self.center else function

    def _refusal(self, densities: Sequence[Density], cause: str) -> Unsupported:
        """The error, naming the continuous variables whose densities divide or, if none does, all of them."""
        categorical = self.conditionals.categorical
        dense = [(each, of.node) for each in densities for of in ordered(each.of) if not categorical(of)]
        nodes = [node for density, node in dense if density.power < 0] or [node for _, node in dense]
        return Unsupported(cause, list(dict.fromkeys(nodes)))


def _weigh(functions: list[Function]) -> None:
    """Turns each E[h v | X] / E[v | X] into one regression of h, with weights v."""
    for top, bottom in permutations([f for f in functions if isinstance(f, Prediction | Power)], 2):
        if not (isinstance(top, Prediction) and isinstance(bottom, Power) and bottom.exponent == -1):
            continue
        if isinstance(bottom.base, Prediction) and top.at == bottom.base.at:
            whole, part = top.regression, bottom.base.regression
            above, below = Counter(factors(whole.target)), Counter(factors(part.target))
            if replace(whole, target=part.target, covers=part.covers) == part and below <= above:
                weighted = replace(whole, target=product((above - below).elements()), weight=part.target)
                functions.remove(bottom)
                functions[functions.index(top)] = Prediction(weighted, top.at)
                return _weigh(functions)
    return None
