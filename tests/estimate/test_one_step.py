"""The one-step estimator: known answers with continuous variables, and data that cannot support one."""

import numpy as np
import pandas as pd
import pytest
from brute import Model
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from studies import enumerable_study

import mgraph
from mgraph.errors import MGraphError, NoEstimateError
from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.estimands.base import estimand_class
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.estimators.evaluate import evaluate
from mgraph.estimate.estimators.one_step.estimator import OneStep
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.options import Options
from mgraph.model.derivation import Derivation
from mgraph.model.expression import coefficients, expectation, probability, sum_over
from mgraph.model.nodes import Event, Indicator

ADJUST = "{X, Z} -> {T, Y, R_Y}; T -> {Y, R_Y}"
ROWS = 6000


def coin(rng, log_odds):
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(float)


def gappy(rng, values, log_odds):
    return np.where(coin(rng, log_odds), np.nan, values)


def estimate(source, query, data, **options):
    return mgraph.parse(source).recover(query).estimate(data, **options)


def confounded(shape=np.square, draw=lambda rng, rows: rng.normal(size=rows), rows=ROWS):
    """An effect of 1, with the treatment and the outcome both following shape(X)."""
    rng = np.random.default_rng(0)
    x, z = draw(rng, rows), rng.normal(size=rows)
    cause = shape(x)
    t = coin(rng, np.tanh(cause - cause.mean()) + 0.3 * z)
    y = t * (1 + z) + 2 * cause + z + rng.normal(size=rows)
    return pd.DataFrame({"X": x, "Z": z, "T": t, "Y": gappy(rng, y, 0.5 * z - 1)})


def assert_finds(result, truth, within):
    table = result.table
    assert (np.abs(table.estimate - truth) < 3 * table.se).all()
    assert (table.se < within).all()


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_compiled_formulas_are_exact_on_a_population(random):
    source, query = enumerable_study(random)
    answer = mgraph.parse(source).recover(query)
    if answer.verdict != "recoverable" or answer.spec.applies or query[0] not in "PE":
        return
    model = Model(answer.spec)
    nodes = dict.fromkeys([*sum(answer.query.target, ()), *nodes_of(answer.expression)])
    sample = open_dataset(model.population(), answer.spec, "w").collapsed(nodes)
    estimand = estimand_class(answer.query)(answer.query, sample, answer.spec)
    found = Evaluation(estimand, answer.expression, OneStep(sample, answer.query.target, Options()))
    np.testing.assert_allclose(found.value.value, model.truth(answer.query), atol=1e-9)


@pytest.mark.parametrize("rows", [2000, 40_000])
@pytest.mark.parametrize(
    ("shape", "draw"),
    [
        (np.square, lambda rng, n: rng.normal(size=n)),
        (np.log, lambda rng, n: rng.lognormal(10, 1.5, n)),
        (lambda x: 2.0 * (x > 0.3), lambda rng, n: rng.normal(size=n)),
        (lambda x: np.sin(x**2.0), lambda rng, n: rng.integers(1, 41, n)),
    ],
    ids=["curved", "skewed", "jump", "code"],
)
def test_the_default_adjusts_for_any_shape(shape, draw, rows):
    assert_finds(estimate(ADJUST, "ATE(T -> Y)", confounded(shape, draw, rows)), 1, 4 / rows**0.5)


def test_many_rows_are_fitted_in_blocks_with_the_same_result(monkeypatch):
    whole = estimate(ADJUST, "ATE(T -> Y)", confounded()).table
    monkeypatch.setattr("mgraph.estimate.models.gam.CHOOSING_ROWS", 2000)
    monkeypatch.setattr("mgraph.estimate.models.gam.BLOCK_CELLS", 1)
    monkeypatch.setattr("mgraph.estimate.models.basis.KEPT_CELLS", 1)
    np.testing.assert_allclose(estimate(ADJUST, "ATE(T -> Y)", confounded()).table, whole, atol=0.01)


def test_continuous_variables_that_cause_each_others_gaps_are_weighted():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, ROWS))
    y = 1000 + x + noise
    data = pd.DataFrame({"X": gappy(rng, x, 0.5 * (y - 1002)), "Y": gappy(rng, y, x - 1)})
    source = "X -> Y; X -> R_Y; Y -> R_X"
    assert_finds(estimate(source, "E[Y]", data), 1000, 0.04)
    assert_finds(estimate(source, "linear(Y ~ X)", data), [1000, 1], 0.04)


def test_a_front_door_with_a_continuous_treatment_and_mediator():
    rng = np.random.default_rng(0)
    u, a, b, c = rng.normal(size=(4, ROWS))
    t = u + a
    m = 0.5 * t + b
    data = pd.DataFrame({"T": t, "M": m, "Y": gappy(rng, m + u + c, 0.5 * m - 1)})
    query = "ATE(T -> Y, treated = 1, control = -1)"
    seen = data.dropna()
    slope = np.linalg.lstsq(seen[["M", "T"]].assign(one=1), seen.Y)[0][0]
    (row,) = estimate("T -> M -> Y; T <-> Y; M -> R_Y", query, data).numbers.rows
    assert row.estimate == pytest.approx(2 * np.polyfit(t, m, 1)[0] * slope, abs=0.02)  # the true model's fit


def test_a_regression_with_an_auxiliary_variable():
    rng = np.random.default_rng(0)
    x, a, b = rng.normal(size=(3, ROWS))
    y = 0.5 * x + a
    data = pd.DataFrame({"X": x, "A": y + 0.5 * b, "Y": gappy(rng, y, y + 0.5 * b - 1)})
    result = estimate("X -> Y -> A -> R_Y", "linear(Y ~ X)", data)
    assert_finds(result, [0, 0.5], 0.03)
    assert result.table.complete_case["Intercept"] < -0.15


def test_a_curve_is_reported_at_quantiles_and_bins_use_the_uncut_variable():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, ROWS)
    data = pd.DataFrame({"X": x, "Y": gappy(rng, 3 * x**2 + rng.normal(size=ROWS), 2 * x - 2)})
    curve = estimate("X -> {Y, R_Y}", "E[Y | X]", data)
    assert_finds(curve, 3 * curve.table.index**2, 0.15)
    assert_finds(estimate("X -> {Y, R_Y}; bin X at 1", "E[Y | X]", data), [1, 7], 0.1)


def test_a_skipped_question_is_not_nonresponse():
    data = confounded()
    domain = data.query("T == 1").assign(Y=lambda d: d.Y + 50)
    whole = estimate(ADJUST + "; applies Y if T = 1", "E[Y]", data.assign(Y=domain.Y))
    alone = estimate("{X, Z} -> {Y, R_Y}", "E[Y]", domain)
    assert whole.table.estimate.item() == pytest.approx(alone.table.estimate.item(), abs=0.02)


def test_many_sparse_categorical_covariates_are_pooled():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (6, 2000))
    cause = (codes == 1).sum(axis=0) - 1.5
    t = coin(rng, 0.6 * cause)
    data = pd.DataFrame(codes.T, columns=list("ABCDEF"))
    data = data.assign(T=t, Y=gappy(rng, t + cause + rng.normal(size=2000), 0.5 * cause - 1))
    assert_finds(estimate("{A, B, C, D, E, F} -> {T, Y, R_Y}; T -> Y", "ATE(T -> Y)", data), 1, 0.08)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.assign(Z=d.index % 3, Y=d.Y.where(d.index % 3 < 2)), "no complete case with Z = 2"),
        (
            lambda d: d.assign(Z=d.index % 3, T=d["T"] * (d.index % 3 < 2)),
            "no complete case with T = 1, Z = 2",
        ),
        (lambda d: d.assign(Y=d.Y.where(d["T"] == 0)), "no complete case with T = 1"),
        (lambda d: d.assign(Y=d.Y.where(d.index < 10)), "too small"),
    ],
)
def test_what_the_data_cannot_support_is_null_and_named(change, words):
    result = estimate(ADJUST + "; continuous Y", "ATE(T -> Y)", change(confounded(rows=1000)))
    assert result.table.estimate.isna().all()
    assert words in result.warnings[0]


def test_extrapolation_draws_a_warning_that_names_the_variable():
    data = confounded()
    result = estimate(ADJUST, "ATE(T -> Y)", data.assign(Y=data.Y.where(data.Z < 1)))
    assert "set apart most by Z" in result.warnings[0]


def test_constant_and_collinear_covariates_change_nothing():
    data = confounded()
    source = ADJUST + "; {C, D} -> {T, Y}; continuous C"
    assert_finds(estimate(source, "ATE(T -> Y)", data.assign(C=7.0, D=3 * data.Z)), 1, 0.05)


def test_a_rare_event_has_a_finite_error_and_no_event_has_no_risk():
    rng = np.random.default_rng(0)
    data = confounded(rows=2000)
    data["Y"] = data.Y * 0 + coin(rng, 0.5 * data.Z - 4.7)
    (row,) = estimate(ADJUST, "P(Y = 1)", data).numbers.rows
    assert 0 < row.low < 0.0102 < row.high < 0.03
    spared = estimate(ADJUST, "RR(T -> Y)", data.assign(Y=data.Y * data["T"]))
    assert spared.table.estimate.isna().all()
    assert spared.numbers.details[0].rows[1][:2] == ("T = 0", 0)


def test_a_wrong_outcome_model_is_rescued_by_the_propensity():
    result = estimate(ADJUST, "ATE(T -> Y)", confounded(), learner=LinearRegression())
    assert_finds(result, 1, 0.15)
    assert "LinearRegression, cross-fitted" in result.numbers.method


def test_learners_are_seeded_and_checked():
    data, pair = confounded(rows=500), (RandomForestRegressor(5), LogisticRegression())
    first, same, other = (estimate(ADJUST, "E[Y]", data, learner=pair, seed=k).table for k in (1, 1, 2))
    assert first.equals(same)
    assert not first.equals(other)
    with pytest.raises(MGraphError, match="scikit-learn"):
        estimate(ADJUST, "E[Y]", data, learner="forest")


def test_a_formula_with_no_compilation_passes_on_or_names_the_variable_or_takes_its_bins():
    x, seen = Event("X"), Event(Indicator("Y"), 0)
    plain = expectation("Y", [x, seen]) * probability([x])
    ratio = probability([x], [Event("Z", 1)]) / probability([x], [Event("Z", 0)])  # 1, as Z is independent
    hard, easy = (Derivation((), sum_over(body, "X")) for body in (plain * ratio, plain))
    data = confounded().assign(Z=np.arange(ROWS) % 2)

    def run(extra, *derivations):
        study = mgraph.parse("X -> {Y, R_Y}; observed Z" + extra)
        return evaluate(study.query("E[Y]"), derivations, None, open_dataset(data, study.spec), Options())

    assert run("", hard, easy).derivation is easy
    with pytest.raises(NoEstimateError, match="`bin X at"):
        run("", hard)
    binned, groups = run("; bin X at -1, 1", hard), data.groupby(np.digitize(data.X, [-1, 1]))
    counts = groups.Z.sum() / (groups.size() - groups.Z.sum()) * groups.size()
    assert binned.rows[0].estimate == pytest.approx(np.average(groups.Y.mean(), weights=counts))
    assert binned.method.startswith("approximate")
    assert "given the bins" in binned.assumptions[0]


def test_a_regression_whose_formula_gives_no_weights_is_fitted_to_its_recovered_mean():
    rng = np.random.default_rng(0)
    x, a, b = rng.normal(size=(3, ROWS))
    data = pd.DataFrame({"X": x, "A": x + a, "Y": gappy(rng, 2 * (x + a) + b, x + a - 1)})
    study, y = mgraph.parse("X -> A -> {Y, R_Y}"), Event("Y")
    body = probability([y], [Event("A"), Event(Indicator("Y"), 0)]) * probability([Event("A")], [Event("X")])
    derivation = Derivation((), coefficients(sum_over(body, "A"), "linear", y, ["X"], False))
    found = evaluate(
        study.query("linear(Y ~ X)"), [derivation], None, open_dataset(data, study.spec), Options()
    )
    assert "recovered mean" in found.method
    assert [row.estimate for row in found.rows] == pytest.approx([0, 2], abs=0.09)
    assert found.rows[1].se == pytest.approx(np.sqrt(5 / ROWS), rel=0.15)


def test_quitting_smoking_adds_three_and_a_half_kilograms():
    from causaldata import nhefs

    confounders = "sex, race, age, education, smokeintensity, smokeyrs, exercise, active, wt71"
    source = (
        f"related {confounders}; {{{confounders}}} -> qsmk; {{{confounders}, qsmk}} -> {{wt82_71, R_wt82_71}}"
    )
    (row,) = estimate(source, "ATE(qsmk -> wt82_71)", nhefs.load_pandas().data).numbers.rows
    assert (row.estimate, row.low, row.high) == pytest.approx((3.5, 2.5, 4.5), abs=0.15)
