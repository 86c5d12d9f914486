"""Tables: values against brute force, and strata that the data cannot support."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from brute import Model

import mgraph
from mgraph.errors import NoEstimateError
from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.estimators.evaluate import evaluate
from mgraph.estimate.options import Options
from mgraph.model.derivation import Derivation
from mgraph.model.expression import named, probability, sum_over, value_of
from mgraph.model.nodes import Event, Indicator

X, Y, SEEN, GAP = Event("X"), Event("Y"), Event(Indicator("Y"), 0), Event(Indicator("Y"), 1)
MAR = "X -> Y; X -> R_Y"
MUTUAL = "X -> Y; X -> R_Y; Y -> R_X"
WEIGHTED = probability([X, Y, SEEN]) / probability([SEEN], [X])
FORMS = {
    "ordered": sum_over(probability([Y], [X, SEEN]) * probability([X]), "X"),
    "weighted": sum_over(WEIGHTED, "X"),
    "flattened": sum_over(probability([X, Y, SEEN]) * probability([X]) / probability([X, SEEN]), "X"),
    "shadowed": sum_over(probability([X]) * WEIGHTED / sum_over(WEIGHTED, "Y"), "X"),
    "shared": sum_over(probability([X]) * named(WEIGHTED, "f") / sum_over(named(WEIGHTED, "f"), "Y"), "X"),
    "difference": sum_over(probability([X, Y, SEEN]) / (1 - probability([GAP], [X])), "X"),
    "free indicator": sum_over(
        probability([Y], [X, SEEN]) * probability([X, Event(Indicator("Y"))]), ["X", Indicator("Y")]
    ),
}


def by_formula(source, query, data, *derivations, weights=None):
    study = mgraph.parse(source)
    given = [each if isinstance(each, Derivation) else Derivation((), each) for each in derivations]
    return evaluate(study.query(query), given, None, open_dataset(data, study.spec, weights), Options())


def estimate(source, query, data, **options):
    return mgraph.parse(source).recover(query).estimate(data, **options)


def frame(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, rows)
    y = (rng.random(rows) < 0.2 + 0.25 * x).astype(float)
    return pd.DataFrame({"X": x, "Y": np.where(rng.random(rows) < 0.1 + 0.2 * x, np.nan, y)})


@pytest.mark.parametrize("formula", FORMS.values(), ids=FORMS)
def test_every_form_is_exact_on_a_population(formula):
    study = mgraph.parse(MAR)
    model = Model(study.spec, seed=3)
    rows = by_formula(MAR, "P(Y)", model.population(), formula, weights="w").rows
    assert [row.estimate for row in rows] == pytest.approx(model.truth(study.query("P(Y)")), abs=1e-12)


@pytest.mark.parametrize("formula", FORMS.values(), ids=FORMS)
def test_no_form_drops_a_stratum_without_complete_cases(formula):
    data = frame()
    found = by_formula(MAR, "P(Y)", data.assign(Y=data.Y.where(data.X != 2)), formula)
    assert [row.estimate for row in found.rows] == [None, None]
    assert found.warnings == ("There is no complete case with X = 2.",)


@pytest.mark.parametrize("formula", FORMS.values(), ids=FORMS)
def test_a_stratum_that_does_not_occur_carries_no_weight(formula):
    data = frame().query("X != 2")
    found = by_formula(MAR + "; categorical X: 0, 1, 2", "P(Y)", data, formula)
    assert found.rows[1].estimate == pytest.approx(data.groupby("X").Y.transform("mean").mean())
    assert found.rows[1].se == pytest.approx(by_formula(MAR, "P(Y)", data, FORMS["ordered"]).rows[1].se)


def test_only_the_cells_of_an_empty_stratum_are_null():
    data = frame()
    result = estimate(MAR, "E[Y | X]", data.assign(Y=data.Y.where(data.X != 1)))
    expected = data.groupby("X").Y.mean().where([True, False, True])
    np.testing.assert_allclose(result.table.estimate, expected)
    assert "X = 1" in result.warnings[0]


def test_a_level_seen_only_beside_gaps_is_not_given_probability_zero():
    data = frame()
    result = estimate("X -> Y; missing Y", "P(X, Y)", data.assign(Y=data.Y.where(data.X != 2)))
    assert result.table.estimate.isna().tolist() == [False] * 4 + [True] * 2


def test_a_weighted_mean_of_a_continuous_outcome_moves_with_its_origin():
    data = frame()
    data["Y"] += np.random.default_rng(1).normal(size=len(data))
    formula = sum_over(value_of("Y") * WEIGHTED, "XY")
    (near,), (far,) = (by_formula(MAR, "E[Y]", data.assign(Y=data.Y + k), formula).rows for k in (0, 1e6))
    assert near.estimate == pytest.approx(data.groupby("X").Y.transform("mean").mean())
    assert (far.estimate - 1e6, far.se) == pytest.approx((near.estimate, near.se), rel=1e-6)


def test_weighted_probabilities_add_up_to_one_in_a_sample():
    data = frame()
    data["X"] = data.X.where(np.random.default_rng(1).random(len(data)) < 0.7)
    assert estimate(MUTUAL, "P(X, Y)", data).table.estimate.sum() == pytest.approx(1)


def test_a_missing_pattern_passes_to_the_next_derivation_or_is_named():
    data = frame()
    data["X"] = data.X.where(data.Y.isna() | (data.index % 3 > 0))
    both = (Event(Indicator("X"), 1), GAP)
    plain = probability([Y], [SEEN])
    needy = Derivation((), plain, patterns=(both,))
    alone = by_formula("missing X, Y", "P(Y)", data, needy)
    assert alone.rows[0].estimate is None
    assert "R_X = 1, R_Y = 1" in alone.warnings[0]
    assert by_formula("missing X, Y", "P(Y)", data, needy, plain).rows[1].estimate == pytest.approx(
        data.Y.mean()
    )


def test_an_event_never_seen_gets_the_exact_binomial_bound():
    result = estimate(
        "categorical Y: 0, 1; missing Y", "P(Y = 1)", pd.DataFrame({"Y": [0] * 100 + [None] * 9})
    )
    (row,) = result.numbers.rows
    assert (row.estimate, row.low, row.high) == pytest.approx((0, 0, 1 - 0.025**0.01))


def test_an_outcome_of_one_level_has_a_mean():
    assert estimate("missing Y", "E[Y]", pd.DataFrame({"Y": [0, 0, None, 0]})).table.estimate.item() == 0


def test_an_effect_shows_its_arms_and_the_contrasts_of_its_subgroups():
    data = frame(3000).assign(T=np.arange(3000) % 2)
    result = estimate(MAR + "; T -> Y", "RR(T -> Y | X)", data)
    risks = data.groupby(["X", "T"]).Y.mean().unstack()
    details = {detail.key: detail.rows for detail in result.numbers.details}
    ratios = (risks[1] / risks[0]).to_numpy()
    np.testing.assert_allclose(result.table.estimate, ratios)
    np.testing.assert_allclose(result.table.low * result.table.high, ratios**2)
    np.testing.assert_allclose([row[1] for row in details["arms"]], risks[[1, 0]].to_numpy().ravel())
    assert details["differences"][0][:3] == ("X = 1", "X = 0", pytest.approx(ratios[1] / ratios[0]))


def test_the_effective_sample_size_is_that_of_the_inverse_propensities():
    data = frame()
    weights = (1 / data.Y.notna().groupby(data.X).transform("mean"))[data.Y.notna()]
    (detail,) = estimate(MAR, "E[Y]", data).numbers.details
    assert detail.rows[0][1:3] == (len(weights), round(weights.sum() ** 2 / (weights**2).sum(), 1))
    assert detail.rows[0][3].startswith(f"{weights.max() / weights.mean():.3g}")


def test_a_chain_of_thirty_variables_needs_no_joint_table():
    rng = np.random.default_rng(0)
    chain = np.cumsum(rng.random((30, 5000)) < 0.2, axis=0) % 2
    names = [f"V{k}" for k in range(30)]
    data = pd.DataFrame(chain.T, columns=names)
    formula, expected = probability([Event("V0")]), data.V0.value_counts(normalize=True).sort_index()
    for parent, child in pairwise(names):
        formula *= probability([Event(child)], [Event(parent)])
        expected = expected @ pd.crosstab(data[parent], data[child], normalize="index")
    found = by_formula(" -> ".join(names), "P(V29)", data, sum_over(formula, names[:-1]))
    assert [row.estimate for row in found.rows] == pytest.approx(expected.tolist())


def test_the_distribution_of_a_continuous_variable_is_refused_with_advice():
    with pytest.raises(NoEstimateError, match="bin Y at"):
        estimate("missing Y", "P(Y)", pd.DataFrame({"Y": np.arange(20.0)}))
