"""Bounds against every filling of the gaps, and against the truth of random models."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from brute import Model

import mgraph
from mgraph.model.query import Distribution, Mean, OddsRatio

WHOLE = "Z -> {T, Y}; T -> Y"


@pytest.mark.parametrize(
    ("gappy", "query", "sharp"),
    [
        ("Y", "P(Y)", True),
        ("Y", "E[Y | T]", True),
        ("TY", "P(Y, T)", True),
        ("TY", "P(Y | T)", True),
        ("TY", "E[Y | T]", True),
        ("Y", "ATE(T -> Y)", True),
        ("Y", "RR(T -> Y | Z)", True),
        ("Y", "OR(T, Y)", True),
        ("Y", "linear(Y ~ T + Z)", True),
        ("Y", "logit(Y ~ T)", True),
        ("Z", "ATE(T -> Y)", False),
        ("TY", "ATE(T -> Y)", False),
        ("T", "logit(Y ~ T)", False),
    ],
)
def test_bounds_hold_every_filling_and_sharp_ones_are_attained(gappy, query, sharp):
    rng = np.random.default_rng(0)
    data = pd.DataFrame([*product((0.0, 1.0), repeat=3)] * 2, columns=[*"ZTY"]).assign(
        w=rng.uniform(1, 3, 16)
    )
    gaps = [*zip((9, 10, 12, 15), gappy * 4, strict=False), *[(9, "Y")] * (len(gappy) > 1)]
    complete, values = mgraph.parse(WHOLE).recover(query), []
    for filling in [*product((0.0, 1.0), repeat=len(gaps)), [np.nan] * len(gaps)]:
        for place, value in zip(gaps, filling, strict=True):
            data.loc[place] = value
        if not np.isnan(filling[0]):
            values.append(
                [row.estimate for row in complete.estimate(data, "w", intervals=False).numbers.rows]
            )
    study = mgraph.parse(
        "; ".join([WHOLE, *(f"{{{name}, Y}} -> R_{name}".replace("Y, Y", "Y") for name in gappy)])
    )
    rows = study.recover(query).sensitivity(data, [0], weights="w", tipping=False).rows
    for row, least, most in zip(rows, np.min(values, 0), np.max(values, 0), strict=True):
        assert row.lower <= least + 1e-9 < most <= row.upper + 1e-9
        assert row.sharp == sharp
        if sharp:
            assert (row.lower, row.upper) == pytest.approx((least, most))


@pytest.mark.parametrize("seed", range(80))
def test_bounds_hold_the_truth(drawn):
    study, query = drawn
    if len(getattr(query, "terms", "1")) > 1:
        return
    model = Model(study.spec, 0, () if isinstance(query, Distribution | Mean | OddsRatio) else "ABCD")
    rows = study.recover(query).sensitivity(model.population(), [0], weights="w", tipping=False).rows
    with np.errstate(invalid="ignore", divide="ignore"):
        truths = model.truth(query)
    for row, truth in zip(rows, truths, strict=True):
        assert row.lower is None or not truth < row.lower - 1e-9
        assert row.upper is None or not truth > row.upper + 1e-9


def bounds(text, query, data, **options):
    found = mgraph.parse(text).recover(query).sensitivity(data, [0], tipping=False, **options)
    return (found.rows[-1].lower, found.rows[-1].upper), found.bounds


def test_a_quantity_needs_its_range():
    data = pd.DataFrame({"Y": [*range(15), *[None] * 5]})
    assert bounds("Y -> R_Y; range Y 0 to 52", "E[Y]", data)[0] == pytest.approx((105 / 20, 365 / 20))
    span, words = bounds("Y -> R_Y", "E[Y]", data)
    assert span == (None, None)
    assert "range Y" in words


def test_a_gap_may_hold_what_no_row_shows():
    data = pd.DataFrame({"Y": [0, 0, 0, None]})
    assert bounds("Y -> R_Y", "E[Y]", data)[0] == (0, 0.25)
    assert bounds("Y -> R_Y; range Y 0 to 8", "E[Y]", data)[0] == (0, 2)


def test_a_recoverable_query_gets_bounds_that_ignore_the_graph():
    data = pd.DataFrame({"Y": [0, 1, 1, None]})
    assert bounds("missing Y", "P(Y)", data)[0] == (0.5, 0.75)


def test_the_graph_recovers_the_part_that_it_can():
    data = pd.DataFrame(product([0, 1, None], [0, 1, 1, None]), columns=["X", "Y"])
    assert bounds("X -> Y -> R_Y; missing X", "P(Y = 1 | X = 1)", data)[0] == (0.5, 0.75)
    assert bounds("X -> Y -> R_Y; X -> R_X; Y -> R_X", "P(Y = 1 | X = 1)", data)[0] == (2 / 6, 6 / 7)


def test_a_confounded_effect_gets_the_natural_bounds():
    data = pd.DataFrame({"T": [1, 1, 0, 0], "Y": [1, 1, 0, 1]})
    assert bounds("T -> Y; T <-> Y", "ATE(T -> Y)", data)[0] == (-0.25, 0.75)


def test_models_estimate_the_bounds_under_a_continuous_confounder():
    rng = np.random.default_rng(0)
    z = rng.normal(size=8000)
    t = rng.random(8000) < 1 / (1 + np.exp(-z))
    y = np.where(rng.random(8000) < 0.2, np.nan, rng.random(8000) < 0.2 + 0.3 * t + 0.3 * (z > 0))
    span, _ = bounds(f"{WHOLE}; Y -> R_Y", "ATE(T -> Y)", pd.DataFrame({"Z": z, "T": t, "Y": y}))
    assert span == pytest.approx((0.24 - 0.2, 0.24 + 0.2), abs=0.03)
