"""Each model's predictions and derivatives, and the solver and spline that they share."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from mgraph.estimate.inference.small_samples import leave_one_out
from mgraph.estimate.models.basis import Dummies, Feature, Spline
from mgraph.estimate.models.cells import CellMeans
from mgraph.estimate.models.glm import GLM
from mgraph.estimate.models.scoring import IDENTITY, LOGIT, fisher_scoring

ROWS = np.arange(200)


def features(seed=0):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=200), rng.integers(0, 3, 200) * 1.0
    y = (rng.random(200) < expit(x + group - 1)) * 1.0
    return Feature(Spline(x), x), Feature(Dummies(group), group), y, rng.uniform(0.5, 2, 200)


@pytest.mark.parametrize("link", [None, IDENTITY, LOGIT], ids=["cells", "linear", "logit"])
def test_a_models_response_is_the_derivative_of_its_predictions_in_the_target(link):
    x, group, y, weights = features()
    used, direction = [x, group] if link else [group], np.random.default_rng(1).normal(size=200)

    def fit(target):
        return GLM(used, ROWS, target, weights, link) if link else CellMeans(used, ROWS, target, weights)

    model, at = fit(y), ROWS[:50]
    response = model.response(model.gradient(used, at, weights[at], model.predict(used, at)))
    ahead, behind = (fit(y + step * direction).predict(used, at) @ weights[at] for step in (1e-5, -1e-5))
    assert response @ direction == pytest.approx((ahead - behind) / 2e-5, rel=1e-5)


def test_a_leave_one_out_residual_is_that_of_the_fit_without_the_row():
    x, group, y, weights = features()
    model, others = GLM([x, group], ROWS, y, weights, IDENTITY), ROWS[1:]
    alone = GLM([x, group], others, y[others], weights[others], IDENTITY).predict([x, group], ROWS[:1])
    assert leave_one_out(y - model.fitted, model.leverage)[0] == pytest.approx(y[0] - alone[0])


def test_a_glm_has_the_leverage_of_statsmodels_and_predicts_only_within_its_span():
    x, group, y, _ = features()
    peer = sm.GLM(y, sm.add_constant(x.values), sm.families.Binomial()).fit(tol=1e-12)
    np.testing.assert_allclose(
        GLM([x], ROWS, y, np.ones(200), LOGIT).leverage, peer.get_hat_matrix_diag(), rtol=1e-5
    )
    rows = np.flatnonzero(group.values < 2)
    model = GLM([x, group], rows, y[rows], np.ones(len(rows)), LOGIT)
    assert (np.isnan(model.predict([x, group], ROWS)) == (group.values == 2)).all()


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(-20, 20))
def test_scoring_reaches_the_penalized_optimum_from_afar(seed, ridge, start):
    x, group, y, weights = features(seed)
    design = np.array([x.values, group.values])
    found = fisher_scoring(
        lambda at: LOGIT.expand(design, y, weights, at), np.full(2, start), ridge * np.eye(2), 1e-14
    )
    peer = LogisticRegression(C=1 / ridge, fit_intercept=False, tol=1e-12, solver="newton-cholesky")
    np.testing.assert_allclose(found.coefficients, peer.fit(design.T, y, weights).coef_[0], atol=1e-6)


def test_the_basis_is_orthonormal_and_spans_the_natural_splines():
    values = np.random.default_rng(0).uniform(size=2000)
    basis = Spline(values)
    columns = basis.columns(values)
    np.testing.assert_allclose(columns @ columns.T / 2000, np.eye(len(columns)), atol=1e-8)
    knots = basis._knots * values.std() + values.mean()
    natural = CubicSpline(knots, np.sin(9 * knots), bc_type="natural")(values)
    np.testing.assert_allclose(columns @ natural / 2000 @ columns + natural.mean(), natural, atol=1e-6)
