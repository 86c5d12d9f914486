"""One definition of an estimand serves its estimate, its complete-case figure, its bounds and its curve."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jackknife import jackknife

import mgraph
from mgraph.estimate.estimands.base import Contrast, EstimatingEquation
from mgraph.estimate.inference.intervals import RATIO
from mgraph.model.nodes import Event
from mgraph.model.query import Distribution, Mean

ROOT = Path(__file__).resolve().parents[2]


class Odds(Mean):
    """A query that the reasoner proves as it does a mean, and that only this file knows more of."""


class Spread(Distribution):
    """The same, for a distribution."""


class OddsEstimand(Contrast[Odds], query=Odds):
    scale, null = RATIO, 1.0

    def contrast(self, risk):
        return risk / (1 - risk)


class VarianceEstimand(EstimatingEquation[Spread], query=Spread):
    name, counts_suffice = "a variance", False
    outcomes = (Event("Q"),)

    def solve(self, rows, outcome, weights, faults):
        def mean(values):
            return (weights * values).totals(whole := np.zeros(len(rows), int)) / weights.totals(whole)

        return mean(outcome * outcome) - mean(outcome) * mean(outcome)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 3, 3000), rng.normal(size=3000)
    gaps = rng.random(3000) < 0.1 + 0.2 * x
    outcomes = {"Y": rng.random(3000) < 0.2 + 0.25 * x, "Q": rng.normal(x, 1 + x)}
    return (
        pd.DataFrame(outcomes, dtype=float)
        .mask(np.c_[gaps, gaps])
        .assign(X=x, Z=z, site=np.arange(3000) % 40)
    )


def odds(risk):
    return np.divide(risk, np.subtract(1, risk))


@pytest.mark.parametrize("source", ["X -> {Y, R_Y}", "{X, Z} -> {Y, R_Y}"], ids=["tables", "one-step"])
def test_a_new_contrast_gets_everything(source, data):
    risk, new = (mgraph.parse(source).recover(kind(Event("Y"))) for kind in (Mean, Odds))
    (old,), (row,) = (answer.estimate(data).numbers.rows for answer in (risk, new))
    assert row[1:] == pytest.approx((odds(old.estimate), old.se / (1 - old.estimate) ** 2, *odds(old[3:])))
    (old,), (row,) = (answer.sensitivity(data, [-1, 1]).rows for answer in (risk, new))
    assert (row.lower, row.upper) == pytest.approx(odds([old.lower, old.upper]))
    # The one-step correction is made on the scale of the estimand, so the two differ at second order.
    assert [at.high for at in row.curve] == pytest.approx(odds([at.high for at in old.curve]), rel=1e-3)
    assert row.tipping.delta == pytest.approx(old.tipping.delta, abs=1e-3)


def test_a_new_estimating_equation_gets_rows_and_weights_if_counts_do_not_suffice(data):
    def variance(part, delta=0):
        weights = 1 / part.Q.notna().groupby(part.X).transform("mean")[part.Q.notna()]
        values = np.r_[part.Q.dropna(), part.Q.dropna() + delta]
        return float(np.cov(values, aweights=np.r_[weights**0, weights - 1], ddof=0))

    answer = mgraph.parse("X -> {Q, R_Q}").recover(Spread((Event("Q"),)))
    (row,) = answer.estimate(data, cluster="site").numbers.rows
    assert (row.estimate, row.complete_case) == pytest.approx((variance(data), data.Q.var(ddof=0)))
    assert row.se == pytest.approx(jackknife(variance, data), rel=0.01)
    found = answer.sensitivity(data, [2], tipping=False)
    assert found.rows[0].curve[0].estimate == pytest.approx(variance(data, 2))
    assert "no bounds" in found.bounds


def test_the_architecture_page_quotes_the_odds_ratio_as_it_is():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    (quoted,) = re.findall(r"^```py\n(.*?)^```$", page, re.M | re.S)
    source = (ROOT / "estimate/estimands/odds_ratio.py").read_text(encoding="utf-8")
    assert [part for part in quoted.split("\n\n") if part not in source] == []
