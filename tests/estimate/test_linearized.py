"""The chain rule against numerical derivatives, and values of different estimators combined."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jackknife import jackknife

import mgraph
from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.data.sample import SurveyDesign
from mgraph.estimate.estimators.base import Evaluation
from mgraph.estimate.estimators.choice import estimand_of
from mgraph.estimate.estimators.one_step.estimator import OneStep
from mgraph.estimate.estimators.tables.estimator import Tables
from mgraph.estimate.formulas import nodes_of
from mgraph.estimate.inference.linearized import concatenate, weights_of
from mgraph.estimate.inference.variance import Variance
from mgraph.estimate.options import Options

STEPS = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: 2 - x - 0.5 * y,
    "multiply": lambda x, y: x * y.take([2]) / 3,
    "divide": lambda x, y: np.arange(4) + 1 / (1 + x * x) + x / (2 + y * y),
    "take": lambda x, y: x.take([3, 0, 0, 1]),
    "total": lambda x, y: concatenate([x, y]).totals(np.array([0, 1, 1, 2, 3, 3, 0, 0])) / 3,
    "choose": lambda x, y: x.where(np.array([True, False, False, True]), y),
}


@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 9)), max_size=6))
def test_the_influence_of_any_arithmetic_is_its_derivative(steps):
    def computed(weights):
        design = SurveyDesign.weighted(weights)
        values = [weights_of(design)]
        for name, earlier in steps:
            values.append(STEPS[name](values[-1], values[earlier % len(values)]))
        return values[-1], design

    weights = np.array([0.5, 0.8, 1.1, 0.3])
    value, design = computed(weights)
    slopes = [
        computed(weights + step)[0].value - computed(weights - step)[0].value for step in 1e-6 * np.eye(4)
    ]
    np.testing.assert_allclose(value.influence(design), np.transpose(slopes) / 2e-6, rtol=1e-5, atol=1e-6)


def test_an_undefined_element_leaves_the_others_their_errors():
    design = SurveyDesign.weighted(np.ones(3))
    ratio = weights_of(design) / (weights_of(design).take([1]) * np.array([1, 0, 2]))
    assert ratio.defined.tolist() == [True, False, True]
    np.testing.assert_allclose(ratio.influence(design, [0, 2]), [[1, -1, 0], [0, -0.5, 0.5]])
    assert np.isnan(Variance(design).errors(ratio)).tolist() == [False, True, False]


def test_values_from_two_samples_get_no_variance():
    one, other = (SurveyDesign.weighted(np.ones(3)) for _ in range(2))
    with pytest.raises(ValueError, match="another sample"):
        Variance(one).errors(weights_of(one) - weights_of(other))


def test_two_estimators_can_be_subtracted_and_pooled():
    """Tables give the complete-case mean, and the one-step estimator the recovered one."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    y = np.where(rng.logistic(size=4000) < np.tanh(x) - 1, np.nan, x + rng.normal(size=4000))
    data = pd.DataFrame({"X": x, "Y": y, "site": np.arange(4000) % 30})
    answer = mgraph.parse("X -> {Y, R_Y}; design cluster site").recover("E[Y]")

    def combined(part):
        dataset = open_dataset(part, answer.spec)
        estimand, sample = estimand_of(answer.query, dataset), dataset.sample(nodes_of(answer.expression))
        naive = Evaluation(estimand, answer.complete_case, Tables(sample)).value
        recovered = Evaluation(
            estimand, answer.expression, OneStep(sample, answer.query.target, Options())
        ).value
        return concatenate([recovered - naive, (recovered + naive) / 2]), sample.design

    value, design = combined(data)
    reference = jackknife(lambda part: combined(part)[0].value, data)
    np.testing.assert_allclose(Variance(design).errors(value), reference, rtol=0.05)
