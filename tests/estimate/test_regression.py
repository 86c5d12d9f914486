"""Regression queries."""

import numpy as np
import pandas as pd
import pytest
from brute import check_estimate
from sklearn.linear_model import LogisticRegression

import mgraph
from mgraph.errors import MGraphError

SOURCE = "{X, Z, G} -> Y; X -> R_Y"


def frame(rows=1500):
    rng = np.random.default_rng(0)
    x, z, group = *rng.normal(size=(2, rows)), rng.choice(["a", "b", "c"], rows)
    y = (rng.logistic(size=rows) < x - z + (group == "b")).astype(float)
    return pd.DataFrame(
        {"X": x, "Z": z, "G": group, "Y": np.where(rng.logistic(size=rows) < x - 1, np.nan, y)}
    )


def estimate(query, data, source=SOURCE):
    return mgraph.parse(source).recover(query).estimate(data)


def test_a_logit_is_the_maximum_likelihood_fit():
    complete = frame().dropna()
    matrix = pd.get_dummies(complete[["X", "Z", "G"]], drop_first=True)
    peer = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cholesky").fit(matrix, complete.Y)
    table = estimate("logit(Y ~ X + Z + G)", frame()).table
    assert table.index.tolist() == ["Intercept", "X", "Z", 'G = "b"', 'G = "c"']
    np.testing.assert_allclose(table.estimate, [*peer.intercept_, *peer.coef_[0]], atol=1e-7)


def test_least_squares_has_the_sandwich_errors():
    data = frame()
    complete = data.dropna()
    matrix = np.column_stack([np.ones(len(complete)), complete.X, complete.Z])
    solve = np.linalg.pinv(matrix)
    scores = solve * (complete.Y - matrix @ solve @ complete.Y).to_numpy()
    table = estimate("linear(Y ~ X + Z)", data).table
    np.testing.assert_allclose(table.se**2, (scores**2).sum(axis=1) * len(data) / (len(data) - 1))


@pytest.mark.parametrize(
    ("change", "lost", "words"),
    [
        (lambda d: d.assign(Z=2 * d.X), ["X", "Z"], "collinear among the complete cases: X, Z"),
        (lambda d: d.assign(Z=0.0), ["Z"], "constant among the complete cases: Z"),
        (lambda d: d.assign(Y=d.Y * (d.G != "c")), ['G = "c"'], 'predicted perfectly by G = "c"'),
        (lambda d: d.assign(Y=d.Y * 0 + (d.Z > 0)), None, "predicted perfectly by Z,"),
    ],
)
def test_a_coefficient_that_the_data_do_not_determine_is_null_and_explained(change, lost, words):
    result = estimate("logit(Y ~ X + Z + G)", change(frame()))
    assert result.table.index[result.table.estimate.isna()].tolist() == (lost or result.table.index.tolist())
    assert words in result.warnings[0]


def test_selection_on_the_outcome_leaves_the_slopes_of_a_binary_outcome():
    source = "X -> Y -> R_Y"
    result = estimate("logit(Y ~ X)", frame(), source)
    assert result.table.estimate.isna().tolist() == [True, False]
    assert "Only the slopes" in result.warnings[0]
    with pytest.raises(MGraphError):
        estimate("logit(Y = 1 ~ X)", frame().assign(Y=np.arange(1500) % 3), source)
    with pytest.raises(MGraphError, match="only for a binary outcome"):
        estimate("logit(Z ~ X)", frame(), "Z -> R_Z; observed X; bin Z at 0")


def test_a_slope_that_the_graph_fixes_at_0_gets_no_interval_made_of_rounding_error():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 2, (300, 2)), columns=["A", "B"]).mask(rng.random((300, 2)) < 0.2)
    answer = mgraph.parse("A -> R_B; B -> R_A").recover("logit(B ~ A)")
    slope = answer.sensitivity(data, [-1, 0, 0.5]).rows[1]
    assert [point[1:] for point in slope.curve] == [(0, None, None, None)] * 3
    assert slope.tipping is None


@pytest.mark.parametrize(
    ("source", "query"),
    [
        ("missing A, B, C; A -> {B, R_B}; {B, C} -> R_A -> R_C -> R_B", "logit(C ~ A)"),
        ("B -> {C, R_C}; C -> R_B; A <-> C; dropout C, B; applies C if A = 1 else 0", "logit(C ~ B)"),
        ("{A, C} -> {D, R_B}; {C, D} -> R_A; {D, R_A, R_B} -> R_C; A <-> B; C <-> R_A", "logit(D ~ A)"),
    ],
)
def test_a_logit_of_a_recovered_mean_is_exact_on_a_population(source, query):
    check_estimate(mgraph.parse(source).recover(query))
