import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import mgraph
from mgraph.simulate import simulate

ROWS = 200_000


def simulated(text, rows=ROWS, seed=0):
    return simulate(mgraph.parse(text).spec, rows, seed)


def values(truth):
    return [row.value for row in truth.rows]


def test_true_answers_are_those_of_a_large_sample():
    simulation = simulated("""
        Z -> {T, Y}; T -> Y; categorical Z: "a", "b", "c"
        query P(Y | Z); query ATE(T -> Y); query RR(T -> Y | Z); query OR(T, Y); query E[Y | do(T = 1)]
    """)
    data, (table, effect, ratios, odds, mean) = simulation.data, simulation.truths
    risks, shares = data.groupby(["Z", "T"]).Y.mean().unstack(), data.Z.value_counts(normalize=True)
    counts = pd.crosstab(data["T"], data.Y).to_numpy(float)
    assert all(truth.exact for truth in simulation.truths)
    for at, value in table.rows:
        assert value == pytest.approx((data.Y[data.Z.eq(at["Z"])] == at["Y"]).mean(), abs=0.008)
    assert values(effect) == pytest.approx([shares @ (risks[1] - risks[0])], abs=0.008)
    assert values(mean) == pytest.approx([shares @ risks[1]], abs=0.008)
    assert values(ratios) == pytest.approx(list(risks[1] / risks[0]), rel=0.06)
    assert values(odds) == pytest.approx(
        [counts[0, 0] * counts[1, 1] / counts[0, 1] / counts[1, 0]], rel=0.04
    )


def test_true_coefficients_are_those_of_a_large_sample():
    simulation = simulated("""
        {Age, G} -> {Y, B}; continuous Age; categorical G: "x", "y", "z"
        query linear(Y ~ Age + G); query logit(B ~ Age + G)
    """)
    data = simulation.data.astype({"B": float})
    fits = smf.ols("Y ~ Age + G", data).fit(), smf.logit("B ~ Age + G", data).fit(disp=0)
    for truth, fit in zip(simulation.truths, fits, strict=True):
        assert [row.at["term"] for row in truth.rows] == ["Intercept", "Age", 'G = "y"', 'G = "z"']
        assert values(truth) == pytest.approx(list(fit.params.iloc[[0, 3, 1, 2]]), abs=0.04)


def test_a_true_curve_is_that_of_the_rows_near_each_point():
    simulation = simulated(
        "Z -> {Age, Y}; Age -> Y; range Age 18 to 90; query E[Y | Age]; query P(Z | Age = 30)"
    )
    data, (curve, share) = simulation.data, simulation.truths
    near = [data.Y[(data.Age - row.at["Age"]).abs() < 2].mean() for row in curve.rows]
    assert len(near) == 5 and values(curve) == pytest.approx(near, abs=0.015)
    assert values(share)[1] == pytest.approx(data.Z[data.Age.between(28, 32)].mean(), abs=0.015)


def test_hidden_causes_confound_and_have_no_column():
    simulation = simulated("T -> Y; T <-> Y; latent U; U -> Y; query ATE(T -> Y); query E[Y | T]")
    control, treated = values(simulation.truths[1])
    assert list(simulation.data) == ["T", "Y"]
    assert abs(treated - control - values(simulation.truths[0])[0]) > 0.03


def test_declarations_are_honoured():
    simulation = simulated("""
        Age -> {Smoke, Employed, Y1}; order Y1, Y2, Y3; dropout Y1, Y2, Y3; observed Weeks, Hours
        missing Wage; continuous Wage, Hours; applies Wage if Employed = "yes"
        applies Hours if Employed = "yes" else 0
        categorical Smoke: "never", "former", "current"; bin Age at 30, 50; range Weeks 0 to 52
        query P(Age); query E[Hours]
    """)
    data = simulation.data
    idle = data.Employed == "no"
    assert set(data.Smoke) == {"never", "former", "current"}
    assert data.Weeks.between(0, 52).all() and data.Weeks.nunique() > 100
    assert data.Wage[idle].isna().all() and 0.05 < data.Wage[~idle].isna().mean() < 0.6
    assert (data.Hours[idle] == 0).all() and data.Hours[~idle].std() > 0
    gaps = data[["Y1", "Y2", "Y3"]].isna().to_numpy(int)
    assert (np.diff(gaps) >= 0).all() and np.diff(gaps.mean(axis=0)).min() > 0.05
    shares = np.bincount(np.digitize(data.Age, [30, 50])) / ROWS
    assert values(simulation.truths[0]) == pytest.approx(shares, abs=0.005) and shares.min() > 0.1
    assert values(simulation.truths[1]) == pytest.approx([data.Hours.mean()], abs=0.01)


def test_the_design_matters():
    simulation = simulated(
        "X -> Y; continuous Y; design weights W, strata S, cluster PSU; query E[Y]", 50_000
    )
    data, (truth,) = simulation.data, values(simulation.truths[0])
    assert len(data) == 50_000 and data.groupby("PSU").S.nunique().max() == 1
    assert np.average(data.Y, weights=data.W) == pytest.approx(truth, abs=0.03)
    assert abs(data.Y.mean() - truth) > 0.1
    assert data.groupby("PSU").Y.mean().var() > 2 * data.Y.var() / 20


@pytest.mark.parametrize(
    ("family", "distinct"), [("gaussian", 100), ("binary", 2), ("ordinal", 5), ("count", 8)]
)
def test_proxies_fill_their_pattern(family, distinct):
    data = simulated(f"proxies U: first, lab_* as {family} rank 3; U -> lab_1", 2000).data
    block = data.drop(columns="lab_1").astype(float)
    assert block.shape == (2000, 21) and block.isna().mean().between(0.1, 0.4).all()
    assert block.nunique().min() >= distinct and (distinct > 5 or block.nunique().max() == distinct)
    strengths = np.linalg.eigvalsh(block.corr())[::-1]
    assert strengths[2] > 1.15 * strengths[3]


def test_the_seed_alone_picks_the_model():
    text = "X -> Y -> R_X; query P(X, Y)"
    first, again, longer, other = (simulated(text, *given) for given in [(50, 1), (50, 1), (99, 1), (50, 2)])
    assert first.data.equals(again.data) and first.truths == longer.truths != other.truths


def test_a_query_with_no_table_says_why():
    (truth,) = simulated("continuous X; X -> Y; query P(X)", 10).truths
    assert not truth.rows and "X is continuous" in truth.note


@pytest.mark.parametrize("name", ["data.csv", "data.tsv", "data.csv.gz", "data.parquet"])
def test_saved_data_give_back_the_truth(tmp_path, name):
    study = mgraph.parse("""
        Z -> {`a b`, Y}; `a b` -> {Y, R_Y}; Y -> `R_c`; categorical Z: 1, 2, "NA"; missing Z
        query P(Y | Z); query ATE(`a b` -> Y)
    """)
    simulation = study.simulate(20_000)
    simulation.save(tmp_path / name)
    for truth, result in zip(simulation.truths, study.estimate(tmp_path / name), strict=True):
        for true, row in zip(truth.rows, result.numbers.rows, strict=True):
            assert true.at == row.at and abs(true.value - row.estimate) < 4 * row.se


@pytest.mark.parametrize("rows", [0, 10**10])
def test_sizes_past_the_limits_are_refused(rows):
    with pytest.raises(mgraph.MGraphError, match="rows"):
        simulated("X -> Y", rows)
