"""The method of Kallus, Mao and Udell, against brute force and independent references."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from confounded import World, detail, estimate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import bernoulli, norm, poisson

from mgraph.estimate import principal_angle
from mgraph.estimate.estimators.proxies.cohort import Cohort
from mgraph.estimate.estimators.proxies.columns import ProxyColumn, coded, screen
from mgraph.estimate.estimators.proxies.completion import Objective, complete
from mgraph.estimate.estimators.proxies.losses import losses_of
from mgraph.estimate.estimators.proxies.matching import full_matching
from mgraph.estimate.estimators.proxies.paper import PAPER_METHODS, adjust
from mgraph.estimate.inference.variance import Variance

FAMILIES = ["gaussian", "binary", "count", "ordinal", "categorical"]


def prepared(matrix, families):
    proxies = screen(matrix, [ProxyColumn(f"x{place}", family) for place, family in enumerate(families)])[0]
    return coded(matrix, proxies), proxies


def reference_loss(family, values, eta, own):
    match family:
        case "gaussian":
            return -norm.logpdf(values, eta[0])
        case "binary":
            return -bernoulli.logpmf(values, expit(eta[0]))
        case "count":
            return -poisson.logpmf(values, np.exp(eta[0]))
        case "categorical":
            return -np.log(softmax(eta, axis=0)[values.astype(int), np.arange(len(values))])
    cuts = np.r_[-np.inf, 0, np.exp(own).cumsum(), np.inf]
    return -np.log(expit(cuts[values.astype(int) + 1] - eta[0]) - expit(cuts[values.astype(int)] - eta[0]))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_loss_and_its_slopes_are_the_likelihoods(family):
    codes, proxies = prepared(World(rows=200, columns=1, family=family, gaps=0).x, [family])
    (loss,), rng = losses_of(codes, proxies), np.random.default_rng(0)
    mask, eta = rng.random((1, 200)) < 0.7, rng.normal(size=(len(loss.intercepts), 200))
    move, own_move = rng.normal(size=eta.shape), rng.normal(size=loss.own.shape)

    def reference(step):
        return reference_loss(family, codes[0], eta + step * move, loss.own + step * own_move) @ mask[0]

    here, there = (
        loss(eta + step * move, loss.own + step * own_move, slice(None), mask) for step in (0, 0.5)
    )
    assert there.total - here.total == pytest.approx(reference(0.5) - reference(0), rel=1e-4)
    slope = (here.slope * move).sum() + np.sum(here.own * own_move)
    assert slope == pytest.approx((reference(1e-5) - reference(-1e-5)) / 2e-5, rel=1e-4)


def test_with_squared_loss_and_no_gaps_the_singular_values_are_soft_thresholded():
    codes, proxies = prepared(World(rows=300, gaps=0).x, ["gaussian"] * 16)
    objective = Objective(codes, proxies)
    left, values, right = np.linalg.svd(codes, full_matrices=False)
    penalty = 1.2 * values[2]
    fit = objective.minimized(
        objective.grown(objective.empty(), objective.seen, 5), objective.seen, penalty, 1e-9
    )
    assert fit.right @ fit.left == pytest.approx(left * np.maximum(values - penalty, 0) @ right, abs=0.01)


def test_cross_validation_finds_the_rank_and_the_space_of_a_mixed_matrix():
    worlds = [World(rows=400, columns=14, family=family) for family in FAMILIES]
    matrix = np.hstack([world.x for world in worlds])
    completion = complete(*prepared(matrix, np.repeat(FAMILIES, 14).tolist()), rank=None, most=10, seed=0)
    assert completion.rank == 2
    assert completion.vectors @ completion.vectors.T / 400 == pytest.approx(np.eye(2), abs=1e-6)
    assert principal_angle(completion.vectors.T, worlds[0].u - worlds[0].u.mean(0)) < 0.3


def test_the_principal_angle():
    plane, tilted = np.eye(3)[:, :2], np.array([[1, 0], [0, np.cos(0.3)], [0, np.sin(0.3)]])
    assert principal_angle(plane, tilted @ [[2, 1], [1, 3]]) == pytest.approx(np.sin(0.3))


@settings(max_examples=40)
@given(st.integers(1, 3), st.integers(1, 4), st.integers(0, 10**6))
def test_full_matching_has_the_least_distance_of_all(ones, others, seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(ones, 2)), rng.normal(size=(others, 2))
    distances = cdist(first, second)
    links = np.array(list(product([0, 1], repeat=ones * others))).reshape(-1, ones, others)
    covers = links[links.any(1).all(1) & links.any(2).all(1)]
    mine, theirs = full_matching(first, second)
    assert set(mine) == set(theirs)
    assert distances[mine[:, None] == theirs].sum() == pytest.approx((covers * distances).sum((1, 2)).min())


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_each_estimator_is_right_with_the_true_confounder_in_any_coordinates(name):
    world = World(rows=2500)
    cohort, outcome = Cohort.of_two_arms(world.t), world.coin(world.index - 1 + world.t) * 1.0
    means, mapped = (adjust(name, cohort, outcome, u.T) for u in (world.u, 3 + world.u @ [[2, 1], [-5, 3]]))
    effect = means.value.take([1]) - means.value.take([0])
    (se,) = Variance(cohort.weighting.source).errors(effect)
    assert 0.015 < se < 0.04
    assert abs(effect.value[0] - (expit(world.index) - expit(world.index - 1)).mean()) < 3 * se
    assert mapped.value.value == pytest.approx(means.value.value, abs=1e-3)


@pytest.mark.parametrize("name", ["linear", "logistic", "weighting"])
def test_an_influence_is_the_derivative_in_a_rows_weight(name, monkeypatch):
    monkeypatch.setattr("mgraph.estimate.inference.small_samples.MAX_LEVERAGE", 0)
    world = World(rows=300)
    outcome, cohort = world.coin(world.index + world.t) * 1.0, Cohort.of_two_arms(world.t)
    nudged = replace(cohort, weighting=cohort.weighting + 1e-4 * (np.arange(300) == 7))
    means, moved = (adjust(name, each, outcome, world.u.T).value for each in (cohort, nudged))
    influence = means.influence(cohort.weighting.source)[:, 7]
    assert (moved.value - means.value) / 1e-4 == pytest.approx(influence, rel=1e-3)


def test_no_method_gives_a_number_when_a_covariate_is_the_treatment():
    world = World(rows=500)
    result = estimate(world.frame(Z=world.t), "; Z -> {T, Y}", method="all")
    assert {value for _, value, *_ in detail(result, "methods").rows} == {None}


def test_all_methods_side_by_side_agree_when_the_proxies_are_many():
    world = World(rows=800, columns=200)
    result = estimate(world.frame(), method="all")
    oracle = np.linalg.lstsq(np.column_stack([world.t, np.ones(800), world.u]), world.y)[0][0]
    rows = detail(result, "methods").rows
    assert [name for name, *_ in rows] == [
        "calibrated",
        *(name for name in PAPER_METHODS if name != "logistic"),
    ]
    assert all(abs(value - oracle) < 0.25 for _, value, *_ in rows)
    assert result.table.estimate[0] == rows[0][1]


def test_a_linear_adjustment_balances_exactly_and_matching_nearly():
    frame = World(rows=800).frame()
    for method, most in (("linear", 1e-3), ("matching", 0.15)):
        _, before, after = zip(*detail(estimate(frame, method=method), "balance").rows, strict=True)
        assert max(before) > 0.5 and max(after) < most
