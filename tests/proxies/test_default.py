"""The default estimator finds known effects, whatever the proxies, the confounder and the outcome."""

import numpy as np
import pytest
from confounded import World, assert_near, detail, estimate, warned
from jackknife import jackknife
from scipy.special import expit, softmax

from mgraph.estimate.estimators.proxies.calibrate import corrected_posterior
from mgraph.estimate.estimators.proxies.cohort import Cohort
from mgraph.estimate.estimators.proxies.columns import ProxyColumn, coded, screen
from mgraph.estimate.estimators.proxies.items import itemize
from mgraph.estimate.estimators.proxies.resize import Spectrum

SHAPES = {
    "gaussian": None,
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "discrete": lambda rng, shape: 2.2 * rng.binomial(1, 0.3, shape) - 0.66,
}


@pytest.mark.parametrize("family", ["gaussian", "binary", "count", "ordinal"])
def test_each_family_is_inferred_and_gives_the_effect(family):
    result = estimate(World(family=family, columns=20).frame())
    assert_near(result, 1)
    assert max(detail(result, "families").rows, key=lambda row: row[1])[0] == family
    assert detail(result, "confounder").rows[0][:3] == ("factors", 2, 2)


def test_labels_that_measure_a_continuous_confounder_get_factors():
    result = estimate(World(family="categorical").frame(), "as categorical")
    assert_near(result, 1)
    assert detail(result, "confounder").rows[0][0] == "factors"


def test_concentrations_are_taken_in_logs():
    world = World()
    plain = estimate(world.frame()).table.estimate[0]
    world.x = np.exp(world.x / 2)
    result = estimate(world.frame())
    assert detail(result, "families").rows[0][:2] == ("gaussian, in logs", 16)
    assert result.table.estimate[0] == pytest.approx(plain, abs=1e-3)


def test_counts_that_span_orders_of_magnitude():
    world = World(rows=1000)
    world.x = world.rng.poisson(np.exp(3 + world.u @ world.rng.normal(size=(2, 16))))
    assert_near(estimate(world.frame(), "as count"), 1)


def test_families_mix_in_one_matrix():
    world = World()
    others = {
        f"x{family}{place}": column
        for family in ("binary", "count", "ordinal")
        for place, column in enumerate(World(family=family, columns=4).x.T)
    }
    result = estimate(world.frame(**others))
    assert_near(result, 1)
    assert len(detail(result, "families").rows) == 4


@pytest.mark.parametrize("shape", SHAPES)
def test_an_effect_that_varies_with_a_confounder_of_any_shape(shape):
    world = World(rows=4000, hidden=SHAPES[shape])
    effects = 1 + 1.5 * world.u[:, 0]
    assert_near(estimate(world.frame(Y=2 * world.index + effects * world.t + world.noise)), effects.mean())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_binary_outcome(shape):
    world = World(rows=4000, hidden=SHAPES[shape])
    control, treated = 1.5 * world.index - 1, 1.5 * world.index - 0.2 + 0.5 * world.u[:, 0]
    frame = world.frame(Y=world.coin(np.where(world.t, treated, control)))
    assert_near(estimate(frame), (expit(treated) - expit(control)).mean(), widest=0.025)


def test_an_outcome_that_is_curved_in_the_confounder():
    world = World(rows=3000, columns=60)
    effects = 2 * world.index**2
    result = estimate(world.frame(Y=np.exp(world.index) + effects * world.t + world.noise))
    assert_near(result, effects.mean())
    assert ", with " in result.numbers.method


@pytest.mark.parametrize("shape", ["gaussian", "skewed"])
def test_a_curve_through_a_blurred_confounder_draws_a_warning_only_if_that_is_far_from_gaussian(shape):
    world = World(seed=5, rows=3000, hidden=SHAPES[shape])
    result = estimate(world.frame(Y=world.index**2 + 2 * world.index + world.t + world.noise))
    assert warned(result, "curved in a confounder") == (shape == "skewed")


def test_noisy_copies_of_a_discrete_confounder_get_latent_classes():
    world, rng = World(rows=4000, columns=6), np.random.default_rng(1)
    kind = rng.integers(4, size=4000)
    labels = np.array(list("abcd"))[
        np.where(rng.random((6, 4000)) < 0.5, kind, rng.integers(4, size=(6, 4000)))
    ]
    treated, effects = world.coin(np.array([-1.5, 1, 0, 1.5])[kind]), np.array([0, 3, 1, 0])[kind]
    outcome = np.array([0, 4, -2, 3])[kind] + effects * treated + world.noise
    result = estimate(world.frame(T=treated, Y=outcome, **{f"x{place}": labels[place] for place in range(6)}))
    assert_near(result, effects.mean())
    assert detail(result, "confounder").rows[0][:2] == ("latent classes", 4)


def test_the_posterior_from_a_few_coins_is_the_exact_one():
    """The truth comes from the true model, on a grid. Selection into an arm makes U far from Gaussian."""
    rng, loadings, grid = np.random.default_rng(0), np.linspace(1, 2.5, 8), np.linspace(-6, 6, 241)
    u = rng.normal(size=8000)
    x, treated = rng.binomial(1, expit(np.outer(u, loadings))), rng.binomial(1, expit(4 * u))
    natural = np.outer(np.r_[loadings, 4], grid)
    logs = np.column_stack([x, treated]) @ natural - np.logaddexp(0, natural).sum(0) - grid**2 / 2
    exact = softmax(logs, axis=1) @ grid
    proxies = screen(x * 1.0, [ProxyColumn(f"x{place}") for place in range(8)])[0]
    items, context = itemize(coded(x * 1.0, proxies), proxies), Cohort.of_two_arms(treated).context
    model = Spectrum(items, context, 1).factors(1).fitted(0.02, 100)
    plain, ours = (
        1 - np.corrcoef(each.mean[0], exact)[0, 1] ** 2
        for each in (model.posterior, corrected_posterior(model))
    )
    assert ours < min(0.002, plain / 2)


def test_it_removes_the_bias_that_singular_vectors_leave():
    rows = detail(estimate(World(rows=4000).frame(), method=("calibrated", "linear")), "methods").rows
    (_, ours, our_se, *_), (_, plugged, plugged_se, *_) = rows
    assert abs(ours - 1) < 3 * our_se
    assert plugged - 1 > 5 * plugged_se


@pytest.mark.parametrize("family", ["gaussian", "classes"])
def test_the_standard_error_is_the_jackknifes_with_the_factor_model_refitted(family):
    """With three proxies, the factor model's own error is a large part of the whole."""
    world, rng = World(rows=1500, columns=3, gaps=0.1), np.random.default_rng(2)
    u = rng.normal(size=1500) if family == "gaussian" else rng.choice([-1, 1], 1500)
    x = u[:, None] + rng.normal(size=(1500, 3))
    world.x, treated = (x if family == "gaussian" else (x > 0) * 1.0), world.coin(1.2 * u)
    frame = world.frame(T=treated, Y=3 * u + treated + 0.2 * world.noise, site=np.arange(1500) % 12)
    more = "rank 1" if family == "gaussian" else "as categorical rank 1"
    if family == "classes":
        frame = frame.assign(**{f"x{place}": np.digitize(x[:, place], [-0.5, 0.5]) for place in range(3)})
    reference = jackknife(lambda part: estimate(part, more, intervals=False).table.estimate[0], frame)
    assert estimate(frame, more, cluster="site").table.se[0] == pytest.approx(reference, rel=0.1)


def test_loadings_fitted_to_few_rows_do_not_pass_for_a_sharp_measurement():
    """With more proxies than rows, the error of the loadings alone leaves confounding."""
    errors = []
    for seed in range(16):
        world = World(seed, rows=300, columns=900, gaps=0)
        world.x = 0.1 * np.outer(world.index, world.rng.normal(size=900)) + world.rng.normal(size=(300, 900))
        treated = world.coin(2 * world.index)
        frame = world.frame(T=treated, Y=2 * world.index + treated + 0.1 * world.noise)
        errors.append(estimate(frame, "rank 1", intervals=False).table.estimate[0] - 1)
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))


@pytest.mark.parametrize("unseen", [-3, 3])
def test_the_interval_allows_for_a_class_that_one_arm_lacks(unseen):
    """Only the penalty says what the treatment does to that class, so any such effect must be covered."""
    world, rng = World(rows=3000, columns=12), np.random.default_rng(1)
    kind = rng.choice(3, 3000, p=[0.45, 0.45, 0.1])
    world.x = np.where(rng.random((3000, 12)) < 0.9, kind[:, None], rng.integers(3, size=(3000, 12))) * 1.0
    treated, effects = world.coin(kind - 0.5) * (kind < 2), 1 + unseen * (kind == 2)
    frame = world.frame(T=treated, Y=kind + effects * treated + world.noise)
    (row,) = estimate(frame, "as categorical").numbers.rows
    assert row.low < effects.mean() < row.high


def test_scales_and_origins_do_not_matter():
    world = World()
    frame = world.frame()
    scaled = frame.assign(x0=1e6 * frame.x0, x1=7 - 1e-4 * frame.x1, Y=1e9 + 1e3 * frame.Y)
    plain, other = (estimate(each).table[["estimate", "se"]].to_numpy() for each in (frame, scaled))
    assert other == pytest.approx(1e3 * plain, rel=2e-3)


def test_the_diagnostics_tell_what_is_so():
    world = World(rows=4000)
    result = estimate(world.frame())
    assert not warned(result, "factor") and not warned(result, "confounder")
    by_rank = {rank: value for rank, _, value in detail(result, "ranks").rows}
    assert by_rank[0] == pytest.approx(world.y[world.t == 1].mean() - world.y[world.t == 0].mean())
    assert by_rank[2] == result.table.estimate[0] == pytest.approx(by_rank[3], abs=0.1)
    before, after = np.array([row[1:] for row in detail(result, "balance").rows]).T
    assert before.max() > 0.4 and after.max() < 0.01
    filled = np.column_stack([np.ones(4000), np.nan_to_num(world.x)])
    known = np.linalg.eigvalsh(np.cov((filled @ np.linalg.lstsq(filled, world.u)[0]).T))
    assert detail(result, "confounder").rows[0][3:5] == pytest.approx(known[::-1], abs=0.08)
