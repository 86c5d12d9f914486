"""From an estimate and its standard error to a 95% interval."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from mgraph.estimate.inference.small_samples import critical_value, unseen_risk

# An estimate, its standard error and the ends of its interval. What cannot be given is None.
Figures: TypeAlias = tuple[float | None, float | None, float | None, float | None]
FIGURES = ("estimate", "se", "low", "high")

ROUNDING = 1e-13  # a relative difference that is only the error of double precision


class Scale(NamedTuple):
    """An interval is symmetric in the `link` of its estimate, and is cut at the `low` and `high` limits."""

    link: Literal["identity", "log", "logit"] = "identity"
    low: float = -math.inf
    high: float = math.inf


UNBOUNDED = Scale()
RATIO = Scale("log")
PROBABILITY = Scale("logit", 0, 1)
RISK_DIFFERENCE = Scale("identity", -1, 1)


def figures(
    estimate: float,
    se: float,
    scale: Scale,
    freedom: int,
    unit: float = 0,
    cases: Callable[[], float] | None = None,
) -> Figures:
    """The estimate with its interval, unless `se` is NaN, or is rounding error beside it or its `unit`.

    A probability of 0 or 1 has no interval on the logit scale. It gets the exact binomial one if `cases`
    gives the number of complete cases that it rests on.
    """
    if not math.isfinite(estimate):
        return None, None, None, None
    if scale.link == "logit":
        estimate = 0.0 if estimate < ROUNDING / 10 else 1.0 if estimate > 1 - ROUNDING / 10 else estimate
    certain = scale.link == "logit" and estimate in (0, 1)
    unit = 1 if scale.link == "logit" else unit
    estimate = 0.0 if max(abs(estimate), se) <= ROUNDING * unit else estimate
    flat = se <= ROUNDING * max(abs(estimate), unit) or (scale.link == "log" and estimate <= 0)
    if not math.isfinite(se) or (flat and not (certain and cases)):
        return estimate, None, None, None
    half = critical_value(freedom) * se
    if scale.link == "identity" or certain:
        half = max(half, unseen_risk(cases())) if certain and cases else half
        return estimate, se, max(estimate - half, scale.low), min(estimate + half, scale.high)
    # By the delta method, the half-width on the link's scale is `half` times the link's derivative.
    rest = 1 - estimate if scale.link == "logit" else 1
    factor = math.exp(min(half / (estimate * rest), 300))
    low, high = estimate / rest / factor, estimate / rest * factor
    if scale.link == "logit":
        low, high = low / (1 + low), high / (1 + high)
    return estimate, se, low, high
