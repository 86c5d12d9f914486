"""`check` rejects wrong graphs and keeps right ones, and `estimate` warns of what bears on it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import mgraph
from mgraph.analysis.check.independences import contradictions
from mgraph.estimate.data.dataset import open_dataset

FORK = "Z -> {X, Y, R_Y}; X -> Y; query E[Y]"


def fork(seed, edge=0.0, curved=False, n=2000):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n) if curved else rng.integers(-1, 2, n)
    x = z**2 + np.sin(2 * z) + rng.normal(size=n)
    x = x if curved else (x > 0.5) * 1.0
    gaps = rng.random(n) < expit(0.5 * z**2 + np.sin(2 * z) - 1.5 + edge * x)
    return pd.DataFrame({"Z": z, "X": x, "Y": np.where(gaps, np.nan, x + z + rng.normal(size=n))})


def test_a_two_by_two_table_gets_pearsons_test():
    data = fork(1, 0.2)
    (test,) = mgraph.parse("X -> Y; missing Y").check(data).tests
    expected = stats.chi2_contingency(pd.crosstab(data.X, data.Y.isna()), correction=False).pvalue
    assert stats.norm.isf(test.p / 2) == pytest.approx(stats.norm.isf(expected / 2), rel=0.03)


@pytest.mark.parametrize("curved", [False, True])
def test_right_graphs_are_seldom_rejected(curved):
    study = mgraph.parse(FORK)
    assert sum(bool(study.check(fork(seed, 0, curved, 500), []).edges) for seed in range(60)) <= 5


@pytest.mark.parametrize("curved", [False, True])
def test_an_omitted_edge_is_named_and_only_then_is_the_word_used(curved):
    study = mgraph.parse(FORK)
    wrong, right = study.check(fork(0, 0.8, curved)), study.check(fork(0, 0, curved))
    assert [*map(str, wrong.edges)] == ["X -> R_Y"]
    assert "contradict" in str(wrong)
    assert "contradict" not in str(right).lower()
    assert [str(one.claim) for one in right.untested] == ["Y ⊥ R_Y | Z"]


def test_one_edge_accounts_for_all_the_tests_that_it_fails():
    data = fork(0, 1.5).assign(A=lambda d: (d.X + np.random.default_rng(0).normal(size=len(d)) > 0.5) * 1)
    found = mgraph.parse(f"{FORK}; X -> A").check(data)
    assert sum(test.rejected for test in found.tests) == 2
    assert [*map(str, found.edges)] == ["X -> R_Y"]


def test_weights_undo_a_dependence_that_sampling_made():
    data = fork(0, n=8000)
    chance = np.where((data.X == 1) & data.Y.isna(), 0.9, 0.3)
    data = data.assign(w=1 / chance)[np.random.default_rng(1).random(len(data)) < chance]
    assert mgraph.parse(FORK).check(data).edges
    assert not mgraph.parse(FORK).check(data, weights="w").edges


def test_copies_of_a_row_in_one_cluster_add_no_evidence():
    data = fork(3, n=300).rename_axis("site").reset_index()
    copied, study = pd.concat([data] * 50), mgraph.parse(FORK)
    assert study.check(copied).edges
    assert not study.check(copied, cluster="site").edges


def test_a_rare_level_with_no_gaps_is_no_evidence():
    y = np.r_[np.ones(25), np.where(np.arange(1000) % 20, 1, np.nan)]
    data = pd.DataFrame({"X": np.arange(len(y)) < 25, "Y": y})
    assert mgraph.parse("X -> Y; missing Y").check(data).tests[0].p > 0.2


def test_patterns_and_thin_strata():
    gap = np.nan
    rows = [("a", 0, 1, 1)] * 40 + [("a", 1, 0, gap)] * 30 + [("b", 0, 1, 1)] * 3 + [("b", 0, gap, gap)] * 20
    study = mgraph.parse("Z -> {T, Y}; T -> Y; {Z, T} -> R_Y; missing W; query ATE(T -> Y)")
    found = study.check(pd.DataFrame(rows, columns=["Z", "T", "Y", "W"]))
    assert [({*missing}, count) for missing, count in found.patterns] == [
        (set(), 43),
        ({"W"}, 30),
        ({"W", "Y"}, 20),
    ]
    thin = [(set(name.split(", ")), *counts) for name, *counts in found.positivity[0].thin]
    assert thin == [({'Z = "b"', "T = 1"}, 0, 0), ({'Z = "b"', "T = 0"}, 23, 3)]


def test_proxies_are_left_out_of_the_tests():
    data = fork(0).assign(q1=lambda d: d.Z + d.index % 3, q2=lambda d: d.X.where(d.index % 5 > 0))
    study = mgraph.parse("proxies U: q*; U -> {X, Y}; X -> Y; Z -> {X, Y, R_Y}; query ATE(X -> Y)")
    found = study.check(data)
    assert [str(test.implication) for test in found.tests] == ["X ⊥ R_Y | Z"]
    assert found.variables == ("Y",)
    assert "proxies" in study.recover(study.queries[0]).sensitivity(data).delta


def test_what_the_data_cannot_bear_is_listed():
    study = mgraph.parse(FORK)
    assert "does not vary" in study.check(fork(0).dropna()).untested[-1].reason
    assert "only 12 rows" in study.check(fork(0, n=12)).untested[-1].reason


@pytest.mark.parametrize("curved", [False, True])
def test_an_estimate_warns_only_of_what_its_derivation_uses(curved):
    study = mgraph.parse(FORK)

    def warnings(query, edge):
        return contradictions(
            study.recover(query).derivation, open_dataset(fork(0, edge, curved), study.spec)
        )

    (warning,) = warnings("E[Y | Z]", 1)
    assert "contradict" in warning
    assert "X -> R_Y" in warning
    assert not warnings("E[Y | Z]", 0)
    assert not warnings("E[Y | X, Z]", 1)
    assert warning in study.recover("E[Y | Z]").estimate(fork(0, 1, curved)).warnings
