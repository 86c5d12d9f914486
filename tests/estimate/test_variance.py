"""Influences against numerical derivatives, and variances against their textbook formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute import Model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mgraph
from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.estimands.base import estimand_class
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.estimators.one_step.estimator import OneStep
from mgraph.estimate.estimators.tables.estimator import Tables
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.inference.intervals import PROBABILITY, figures
from mgraph.estimate.options import Options

CASES = [
    ("X -> Y; X -> R_Y; Y -> R_X", "P(X, Y)"),
    ("X -> Y; X -> R_Y; Y -> R_X", "E[Y]"),
    ("X -> Y; X -> R_Y; Y -> R_X", "OR(X, Y)"),
    ("T -> M -> Y; T <-> Y; M -> R_Y", "ATE(T -> Y)"),
    ("order Z, T, Y; Z -> R_T; T -> R_Y", "RR(T -> Y)"),
    ("order X, A, Y; dropout A, Y; X -> R_A; A -> R_Y", "E[Y]"),
    ("X -> Y; X -> R_Y; Y -> R_X", "E[Y | X]"),
    ("order Z, X, Y, A; A -> R_Y; Y -> R_Z", "ATE(X -> Y)"),
    ("X -> Y -> A -> R_Y", "linear(Y ~ X)"),
    ("X -> Y -> A -> R_Y", "logit(Y = 1 ~ X)"),
]


@pytest.mark.parametrize("one_step", [False, True])
@pytest.mark.parametrize(("source", "query"), CASES)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_influence_is_the_derivative_in_a_rows_weight(source, query, one_step, seed):
    answer = mgraph.parse(source).recover(query)
    population = Model(answer.spec, seed, binary=["T", "X"]).population()
    nodes = [*answer.query.target.nodes, *nodes_of(answer.expression)]
    sample = open_dataset(population, answer.spec, "w").sample(dict.fromkeys(nodes))
    direction = sample.design.weights * np.random.default_rng(seed).normal(size=len(population))

    def numbers(step):
        design = replace(sample.design, weights=sample.design.weights + step * direction)
        moved, query = replace(sample, design=design), answer.query
        estimator = OneStep(moved, query.target, Options()) if one_step else Tables(moved)
        return Evaluation(
            estimand_class(query)(query, moved, answer.spec), answer.expression, estimator
        ).value, design

    found, design = numbers(0)
    slopes = (numbers(1e-6)[0].value - numbers(-1e-6)[0].value) / 2e-6
    np.testing.assert_allclose(found.influence(design) @ direction, slopes, atol=1e-6)


def survey(rows=400):
    rng = np.random.default_rng(0)
    design = {"S": rng.integers(0, 3, rows), "PSU": rng.integers(0, 5, rows), "W": rng.uniform(1, 4, rows)}
    return pd.DataFrame({"Y": rng.normal(size=rows) + design["PSU"], **design})


@pytest.mark.parametrize("clustered", [False, True])
def test_a_stratified_mean_has_the_linearized_variance(clustered):
    data = survey()
    study = mgraph.parse("observed Y; design weights W, strata S" + ", cluster PSU" * clustered)
    (row,) = study.recover("E[Y]").estimate(data).numbers.rows
    scores = data.W * (data.Y - np.average(data.Y, weights=data.W)) / data.W.sum()
    units = scores.groupby([data.S, data.PSU if clustered else data.index]).sum().groupby("S")
    assert row.se == pytest.approx(np.sqrt((units.var() * units.size()).sum()))
    assert row.high - row.estimate == pytest.approx(row.se * stats.t.ppf(0.975, units.size().sum() - 3))


def test_the_scale_of_the_weights_does_not_matter():
    data, answer = survey(), mgraph.parse("observed Y").recover("E[Y]")
    plain, scaled = (answer.estimate(data.assign(W=data.W * k), weights="W").table for k in (1, 1e6))
    pd.testing.assert_frame_equal(plain, scaled)


def test_a_stratum_of_one_cluster_is_reported_and_one_cluster_gives_no_interval():
    data = survey()
    answer = mgraph.parse("observed Y; design strata S, cluster PSU").recover("E[Y]")
    lonely = answer.estimate(data.assign(PSU=data.PSU * (data.S > 0)))
    assert lonely.table.se.item() > 0
    assert "single cluster" in lonely.warnings[0]
    single = answer.estimate(data.assign(PSU=1, S=1))
    assert single.table.se.isna().all()
    assert "no intervals" in single.warnings[0]


@given(st.floats(0, 1), st.floats(1e-12, 100))
def test_an_interval_for_a_probability_stays_within_0_and_1(estimate, se):
    _, _, low, high = figures(estimate, se, PROBABILITY, 499, cases=lambda: 500)
    assert 0 <= low <= estimate + 1e-12
    assert estimate - 1e-12 <= high <= 1
