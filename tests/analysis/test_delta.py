"""At the true delta the curve is the truth, its errors are the estimate's own, and it tips where it says."""

import numpy as np
import pandas as pd
import pytest
from brute import Model
from scipy.special import expit

import mgraph
from mgraph.model.nodes import Indicator
from mgraph.model.query import Distribution, Mean, OddsRatio

DELTA = 0.8
MASKED = "Z -> {T, Y}; T -> Y; {Z, T, Y} -> R_Y"


def tilted(text, name="Y", arm=False, binary="ZTYXAB"):
    """A model in which the last level of `name` adds DELTA to the log odds of its own gap."""
    model = Model(mgraph.parse(text).spec, 1, binary)
    parents, table = model.parents[Indicator(name)], model.tables[Indicator(name)]
    states = dict(zip(parents, np.indices(table.shape[:-1]), strict=True))
    base = table[..., 1].take([0], parents.index(name))
    odds = np.exp(DELTA * (states[name] == model.states[name] - 1) * (states["T"] if arm else 1))
    table[..., 1] = base * odds / (1 - base + base * odds)
    table[..., 0] = 1 - table[..., 1]
    return model


def curve(text, query, data, deltas, **options):
    found = mgraph.parse(text).recover(query).sensitivity(data, deltas, tipping=False, **options)
    return np.array([row.curve for row in found.rows], float)


@pytest.mark.parametrize(
    ("text", "name", "query"),
    [
        *(
            (MASKED, "Y", q)
            for q in ("P(Y)", "E[Y | T]", "P(T | Y)", "ATE(T -> Y)", "RR(T -> Y | Z)", "OR(T, Y)")
        ),
        (MASKED, "Y", "logit(Y ~ T)"),
        (MASKED, "Y", "linear(Y ~ T)"),
        (f"{MASKED}; missing Z", "Y", "ATE(T -> Y)"),
        (f"{MASKED}; missing Z", "Y", "P(Y)"),
        ("Z -> {T, Y}; T -> Y; {Z, T} -> R_Z", "Z", "ATE(T -> Y)"),
        ("Z -> {T, Y}; T -> Y; {T, Y} -> R_T", "T", "ATE(T -> Y)"),
        ("X -> Y -> {R_Y, R_X}", "Y", "P(X, Y)"),
        ("T -> X -> Y -> R_Y; T <-> Y", "Y", "ATE(T -> Y)"),
    ],
)
def test_the_true_log_odds_give_the_truth(text, name, query):
    model = tilted(text, name)
    found = curve(text, query, model.population(), [0, DELTA], weights="w")[..., 1]
    truth = model.truth(mgraph.parse(text).query(query))
    np.testing.assert_allclose(found[:, 1], truth, atol=1e-8)
    assert np.abs(found[:, 0] - truth).max() > 1e-4


@pytest.mark.parametrize("arm", ["treated", 1, "1", "T = 1"])
def test_delta_in_one_arm(arm):
    model = tilted(MASKED, arm=True)
    found = curve(MASKED, "ATE(T -> Y)", model.population(), [DELTA], weights="w", arm=arm)
    assert found[0, 0, 1] == pytest.approx(model.truth(mgraph.parse(MASKED).query("ATE(T -> Y)"))[0])


def test_one_of_three_levels_is_tilted():
    model = tilted("X -> Y -> R_Y", binary="X")
    found = curve("X -> Y -> R_Y", "P(Y | X)", model.population(), [DELTA], weights="w", level=2)
    np.testing.assert_allclose(found[:, 0, 1], model.truth(mgraph.parse("X -> Y").query("P(Y | X)")))


def test_ordered_levels_are_tilted_each_against_the_one_below():
    data = pd.DataFrame({"Y": [1, 2, 10, None]})
    np.testing.assert_allclose(
        curve("Y -> R_Y", "P(Y)", data, [np.log(2)])[:, 0, 1], (1 + np.array([1, 2, 4]) / 7) / 4
    )


@pytest.mark.parametrize(
    ("text", "query"),
    [("X -> Y -> R_X; X -> R_Y", "P(Y)"), ("A -> X -> Y; A -> R_X; X -> R_Y; dropout A, X, Y", "P(Y)")],
)
def test_the_curve_runs_from_one_bound_through_the_estimate_to_the_other(text, query):
    answer = mgraph.parse(text).recover(query)
    model = Model(answer.spec, 2, "AXY")
    row = answer.sensitivity(model.population(), [-40, 0, 40], weights="w", tipping=False).rows[1]
    expected = [row.lower, model.truth(answer.query)[1], row.upper]
    assert [point.estimate for point in row.curve] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(80, 160))
def test_delta_0_is_what_the_graph_implies(drawn):
    study, query = drawn
    answer = study.recover(query)
    if answer.verdict == "recoverable" and len(getattr(query, "terms", "1")) == 1:
        model = Model(study.spec, 0, () if isinstance(query, Distribution | Mean | OddsRatio) else "ABCD")
        found = answer.sensitivity(model.population(), [0], weights="w", tipping=False)
        if found.delta.endswith("graph implies.") and found.rows[-1].curve[0].estimate is not None:
            with np.errstate(invalid="ignore", divide="ignore"):
                assert found.rows[-1].curve[0].estimate == pytest.approx(model.truth(query)[-1], abs=1e-7)


def trial(n=600, seed=0):
    rng = np.random.default_rng(seed)
    t, z = rng.integers(0, 2, (2, n))
    y = np.where(rng.random(n) < expit(z + 0.5 * t - 1.5), np.nan, z + 0.6 * t + rng.normal(size=n))
    return pd.DataFrame({"T": t, "Z": z, "Y": y})


def test_a_mean_shift_is_imputation_plus_delta():
    data = trial()
    means = data.groupby(["T", "Z"]).Y.transform("mean")
    cells = data.Y.fillna(means + 2 * data["T"]).groupby([data["T"], data.Z]).mean()
    expected = (cells[1] - cells[0]) @ data.Z.value_counts(normalize=True)
    assert curve(MASKED, "ATE(T -> Y)", data, [2], arm="treated")[0, 0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "query", "binary"),
    [
        (MASKED, "ATE(T -> Y)", False),
        (MASKED, "ATE(T -> Y)", True),
        (MASKED, "logit(Y ~ T + Z)", True),
        ("T -> Y; Z -> {Y, R_Y}; dropout Z, Y", "ATE(T -> Y)", True),
        ("Z -> Y -> R_Z; Z -> R_Y; observed T", "P(Y)", True),
        (MASKED, "linear(T ~ Y)", False),
    ],
)
def test_errors_are_the_derivatives_in_the_weights(text, query, binary):
    data = trial(240).assign(w=1.0, site=np.arange(240) % 8)
    if binary:
        data["Y"] = (data.Y > 0.7).where(data.Y.notna()).astype(float)
    if "dropout" in text or "R_Z" in text:
        data.loc[::7, ["Z", "Y"] if "dropout" in text else "Z"] = np.nan

    def point(site):
        nudged = data.assign(w=1 + 1e-5 * (data.site == site))
        return curve(text, query, nudged, [DELTA], weights="w", cluster="site")[-1, 0]

    _, estimate, se, *_ = point(None)
    slopes = np.array([point(site)[1] - estimate for site in range(8)]) / 1e-5
    assert se == pytest.approx(np.sqrt(8 * slopes.var(ddof=1)), rel=1e-3)


def test_delta_goes_to_a_variable_that_has_gaps():
    answer = mgraph.parse("Y -> T -> R_T; missing Y").recover("P(T | Y)")
    data = trial().assign(Y=lambda data: data.Y.round().clip(0, 1))
    assert answer.sensitivity(data, [0]).variable == "Y"


def test_the_interval_meets_the_null_at_the_tipping_point():
    answer = mgraph.parse(MASKED).recover("ATE(T -> Y)")
    (row,) = answer.sensitivity(trial(), arm="treated").rows
    assert row.curve[0].delta < row.tipping.delta < 0
    (again,) = answer.sensitivity(trial(), [row.tipping.delta], arm="treated").rows
    assert again.curve[0].low == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "query", "options", "reason"),
    [
        ("T -> Y -> R_Y; T <-> Y", "ATE(T -> Y)", {}, "even with no gaps"),
        ("Z -> T; missing Y", "P(T | Z)", {}, "none of its variables has gaps"),
        ("Z -> T -> R_T; missing Y", "P(T)", {"variable": "T"}, "T has no gaps"),
        ("Z -> T; missing Y", "P(T)", {"variable": "Y"}, "does not depend on the values of Y"),
    ],
)
def test_a_query_with_no_curve_says_why(text, query, options, reason):
    found = mgraph.parse(text).recover(query).sensitivity(trial(), **options)
    assert reason in found.delta
    assert not any(row.curve or row.tipping for row in found.rows)


@pytest.mark.parametrize(
    "options",
    [
        {"deltas": []},
        {"deltas": [float("nan")]},
        {"deltas": ["1"]},
        {"deltas": range(10**9)},
        {"null": float("inf")},
        {"arm": "placebo"},
        {"variable": "Z"},
        {"level": 1},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(mgraph.MGraphError):
        mgraph.parse(MASKED).recover("ATE(T -> Y)").sensitivity(trial(), **options)
