"""Each query as a function of a distribution."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from sympy import Expr

from mgraph.model import expression as ex
from mgraph.model import notation  # noqa: F401 (every query's formula is made here, and must print)
from mgraph.model.nodes import Node
from mgraph.model.query import Distribution, Mean, OddsRatio, Query, Regression

_SHORT = 3  # terms; a longer formula is named if a contrast would print it twice


def defined(
    query: Query,
    body: Expr,
    slopes_only: bool = False,
    total: Callable[[Expr, Iterable[Node]], Expr] = ex.sum_over,
) -> Expr:
    """The query in terms of `body`, a formula for its distribution. `total` writes the sum in a mean."""
    if isinstance(query, Distribution):
        return ex.at(body, query.of + query.given + query.do)
    if isinstance(query, OddsRatio):
        return ex.at(ex.cross_ratio(body, query.first, query.second), query.given)
    if isinstance(query, Regression):
        return ex.coefficients(
            ex.at(body, query.given), query.family, query.outcome, query.terms, slopes_only
        )

    outcome, level = query.outcome
    mean = total(ex.value_of(outcome) * body, [outcome]) if level is None else body
    if isinstance(query, Mean):
        return ex.at(mean, (query.outcome, *query.given, *query.do))
    if len(ex.terms_of(mean)) > _SHORT:
        mean = ex.named(mean, "")
    treated, control = (
        ex.at(mean, (query.outcome, (query.treatment, arm if named is None else named), *query.given))
        for named, arm in ((query.treated, ex.Arm.TREATED), (query.control, ex.Arm.CONTROL))
    )
    return treated - control if query.scale == "ATE" else treated / control
