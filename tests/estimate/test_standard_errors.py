"""Each estimator's standard errors against a reference that shares no code with it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from confounded import GRAPH, World, detail
from jackknife import jackknife
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import mgraph
from mgraph.estimate import Confounders

SITES = 25


def draw(rows=6000, levels=False):
    """Normal variables or, with `levels`, their signs. W is a second wave, and U is hidden."""
    rng = np.random.default_rng(1)

    def variable(mean):
        values = rng.normal(mean)
        return (values > 0.3) * 1.0 if levels else values

    def coin(log_odds):
        return rng.random(rows) < expit(log_odds)

    z, u = variable(np.zeros(rows)), rng.normal(size=rows)
    t = coin(0.8 * z + 0.5 * u - 0.3) * 1.0
    x = variable(0.5 * z + 0.6 * t)
    y = variable(0.8 * x + t * z + 0.5 * u)
    columns = {"Z": z, "T": t, "X": x, "Y": y, "W": variable(0.8 * y)}
    design = {"site": np.arange(rows) % SITES, "w": rng.uniform(1, 3, rows)}
    return pd.DataFrame(columns | design), coin


def hidden(data, coin, gaps):
    """Each variable in `gaps` is missing more often where the one it maps to is high."""
    masks = {name: coin(np.tanh(data[cause].to_numpy()) - 1.2) for name, cause in gaps.items()}
    return data.assign(**{name: data[name].mask(mask) for name, mask in masks.items()})


STUDIES = {
    "adjustment": ("order Z, T, Y; Z -> R_Y", "ATE(T -> Y)", {"Y": "Z"}),
    "subgroups": ("order Z, T, Y; Z -> R_Y", "E[Y | T]", {"Y": "Z"}),
    "weighting": ("X -> Y; X -> R_Y; Y -> R_X", "E[Y]", {"Y": "X", "X": "Y"}),
    "nested": ("order Z, X, Y; Z -> R_X; X -> R_Y", "E[Y]", {"X": "Z", "Y": "X"}),
    "front door": ("T -> X -> Y; T <-> Y; X -> R_Y", "ATE(T -> Y)", {"Y": "X"}),
    "weighted regression": ("X -> Y -> W -> R_Y", "linear(Y ~ X)", {"Y": "W"}),
}


@pytest.mark.parametrize(("levels", "tolerance"), [(True, 0.02), (False, 0.12)], ids=["tables", "one-step"])
@pytest.mark.parametrize(("source", "query", "gaps"), STUDIES.values(), ids=STUDIES)
def test_errors_are_the_jackknifes(source, query, gaps, levels, tolerance):
    """The jackknife chooses each model's terms afresh, which makes it the noisier of the two."""
    data, answer = hidden(*draw(levels=levels), gaps), mgraph.parse(source).recover(query)
    found = answer.estimate(data, weights="w", cluster="site")
    assert ("doubly robust" in found.numbers.method) != levels
    reference = jackknife(
        lambda part: answer.estimate(part, weights="w", intervals=False).table.estimate, data
    )
    np.testing.assert_allclose(found.table.se, reference, rtol=tolerance)


SHIFTS = {
    "means": ("order Z, T, Y; Z -> R_Y", "ATE(T -> Y)", {"Y": "Z"}, False),
    "levels": ("order Z, T, Y; Z -> R_Y", "ATE(T -> Y)", {"Y": "Z"}, True),
    "donors": ("T -> X -> Y; T -> Y; Y -> R_X", "linear(Y ~ X)", {"X": "Y"}, False),
    "tilted law": ("X -> Y; X -> R_Y; Y -> R_X", "E[Y]", {"Y": "X", "X": "Y"}, True),
}


@pytest.mark.parametrize(("source", "query", "gaps", "levels"), SHIFTS.values(), ids=SHIFTS)
def test_errors_along_delta_are_the_jackknifes(source, query, gaps, levels):
    data, answer = hidden(*draw(levels=levels), gaps), mgraph.parse(source).recover(query)

    def points(part, **design):
        return [row.curve[0] for row in answer.sensitivity(part, [2], tipping=False, **design).rows]

    reference = jackknife(lambda part: [point.estimate for point in points(part)], data)
    np.testing.assert_allclose([point.se for point in points(data, cluster="site")], reference, rtol=0.05)


@pytest.mark.parametrize(
    "learner", [None, (LinearRegression(), LogisticRegression())], ids=["GAM", "learner"]
)
def test_an_adjustment_is_the_textbooks_augmented_weighting(learner):
    data, _ = draw()
    data["Y"] -= data["T"] * data.Z  # so that straight models are right
    z, t, y = sm.add_constant(data.Z), data["T"], data.Y
    chance = sm.Logit(t, z).fit(disp=0).predict(z)
    control, treated = (sm.OLS(y[t == arm], z[t == arm]).fit().predict(z) for arm in (0, 1))
    scores = treated - control + t * (y - treated) / chance - (1 - t) * (y - control) / (1 - chance)
    answer = mgraph.parse("order Z, T, Y").recover("ATE(T -> Y)")
    (row,) = answer.estimate(data, learner=learner).numbers.rows
    assert row.estimate == pytest.approx(scores.mean(), abs=0.2 * scores.sem())
    assert row.se == pytest.approx(scores.sem(), rel=0.02)


def test_a_model_with_many_terms_for_its_rows_does_not_hide_its_noise():
    """Raw residuals of 14 coefficients in 50 rows are about a sixth too small."""
    names = [f"X{place}" for place in range(12)]
    answer = mgraph.parse(f"{{{', '.join(names)}}} -> {{T, Y}}; T -> Y").recover("ATE(T -> Y)")
    rows = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x, t = rng.normal(size=(50, 12)), np.arange(50) % 2
        data = pd.DataFrame(x, columns=names).assign(T=t, Y=x.sum(axis=1) + t + rng.normal(size=50))
        rows += answer.estimate(data).numbers.rows
    errors, stated = np.array([(row.estimate - 1, row.se) for row in rows]).T
    assert 0.95 < np.sqrt(np.mean(stated**2) / np.mean(errors**2)) < 1.4


@pytest.mark.parametrize("family", ["linear", "logit"])
def test_a_regression_has_the_clustered_errors_of_statsmodels(family):
    data, _ = draw(800)
    data["Y"] = data.Y if family == "linear" else (data.Y > 0.5) * 1.0
    table = mgraph.parse("order T, X, Y").recover(f"{family}(Y ~ T + X)").estimate(data, cluster="site").table
    link = sm.families.Gaussian() if family == "linear" else sm.families.Binomial()
    fit = sm.GLM(data.Y, sm.add_constant(data[["T", "X"]]), link).fit(
        tol=1e-12, cov_type="cluster", cov_kwds={"groups": data.site, "use_correction": False}
    )
    np.testing.assert_allclose(table.estimate, fit.params, rtol=1e-7)
    np.testing.assert_allclose(table.se, fit.bse * np.sqrt(SITES / (SITES - 1)), rtol=1e-6)


@pytest.mark.parametrize(("query", "name"), [("OR(T, Y)", "oddsratio"), ("RR(T -> Y)", "riskratio")])
def test_a_two_by_two_table_has_the_errors_of_statsmodels(query, name):
    data, _ = draw(500, levels=True)
    table = sm.stats.Table2x2(pd.crosstab(data["T"], data.Y).to_numpy()[::-1, ::-1])
    (row,) = mgraph.parse("T -> Y").recover(query).estimate(data).numbers.rows
    assert row.estimate == pytest.approx(getattr(table, name))
    assert row.se / row.estimate == pytest.approx(getattr(table, f"log_{name}_se") * np.sqrt(500 / 499))


@pytest.fixture(scope="module")
def factorized():
    """The paper's methods side by side, and the data with singular vectors in place of the proxies."""
    world = World(rows=1500, gaps=0)
    frame = world.frame(Y=world.coin(world.index + world.t - 0.5), site=np.arange(1500) % SITES)
    methods = ("linear", "logistic", "weighting", "doubly-robust")
    answer = mgraph.parse(f"{GRAPH} rank 2").recover("ATE(T -> Y)")
    rows = detail(answer.estimate(frame, method=methods, cluster="site"), "methods").rows
    vectors = Confounders(rank=2, method="completion").fit_transform(world.x)
    return {name: figures for name, *figures in rows}, frame.assign(U0=vectors[:, 0], U1=vectors[:, 1])


def adjusted(method, data):
    u, t, y = sm.add_constant(data[["U0", "U1"]]), data["T"], data.Y
    if method in ("linear", "logistic"):
        fit = (sm.OLS if method == "linear" else sm.Logit)(y, u.assign(t=t)).fit(disp=0)
        return (fit.predict(u.assign(t=1)) - fit.predict(u.assign(t=0))).mean()
    chance, means = sm.Logit(t, u).fit(disp=0).predict(u), []
    for own, weights in ((t == 0, 1 / (1 - chance)), (t == 1, 1 / chance)):
        model = sm.Logit(y[own], u[own]).fit(disp=0).predict(u)
        augmented = (model + own * weights * (y - model)).mean()
        means.append(np.average(y[own], weights=weights[own]) if method == "weighting" else augmented)
    return means[1] - means[0]


@pytest.mark.parametrize("method", ["linear", "logistic", "weighting", "doubly-robust"])
def test_the_papers_methods_are_the_textbooks_on_singular_vectors(factorized, method):
    (estimate, se, *_), data = factorized[0][method], factorized[1]
    assert estimate == pytest.approx(adjusted(method, data), abs=0.02 * se)
    assert se == pytest.approx(jackknife(lambda part: adjusted(method, part), data), rel=0.03)
