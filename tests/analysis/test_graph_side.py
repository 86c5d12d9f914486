"""What the graph says of tests and of the usual methods holds in its models."""

import re

import numpy as np
import pytest
from brute import Model

import mgraph
from mgraph.model.diagnostics import Implication, Untested
from mgraph.model.nodes import Binned, Indicator
from mgraph.model.query import Distribution, Mean, OddsRatio
from mgraph.reason.diagnostics.implications import Implications, threats
from mgraph.reason.diagnostics.methods import valid_methods


def implied(text):
    implications = Implications(mgraph.parse(text).spec)
    found = [implications.of(*pair) for pair in implications.pairs()]
    tested = {str(one): str(one.edge) for one in found if isinstance(one, Implication)}
    return tested, {str(one.claim) for one in found if isinstance(one, Untested)}


@pytest.mark.parametrize("seed", range(150))
def test_each_implication_holds_among_its_rows(drawn):
    spec = drawn[0].spec
    implications, model = Implications(spec), Model(spec)
    for pair in implications.pairs():
        if isinstance(one := implications.of(*pair), Implication):
            assert {Indicator(node) for node in one.nodes if node in spec.graph.missing} <= {*one.zero}
            law = model.law(one.nodes)[(..., *[0] * len(one.zero))]
            margins = law.sum(0, keepdims=True) * law.sum(1, keepdims=True)
            np.testing.assert_allclose(law * law.sum((0, 1)), margins, atol=1e-12)


def test_a_cause_of_gaps_can_be_tested_but_not_the_variable_itself():
    assert implied("Z -> X -> Y; X -> R_Y") == (
        {"Z ⊥ R_Y | X": "Z -> R_Y", "Z ⊥ Y | X, R_Y = 0": "Z -> Y"},
        {"Y ⊥ R_Y | X"},
    )


def test_an_independence_that_selection_would_break_is_not_tested():
    tested, untested = implied("X -> R_Y; Y -> R_Y")
    assert not tested
    assert len(untested) == 1


def test_a_later_wave_is_not_tested_against_an_earlier_dropout():
    tested, untested = implied("A -> B; dropout A, B")
    assert tested == {"A ⊥ R_B | R_A = 0": "A -> R_B"}
    assert "B ⊥ R_A" in untested


def test_only_edges_that_would_undo_the_derivation_are_threats():
    study = mgraph.parse("X -> Y; X -> R_Y; A -> Y; observed B")
    found = threats(study.spec, study.recover("P(Y | X)").derivation.independences)
    assert [str(implication.edge) for implication, _ in found] == ["A -> R_Y"]


@pytest.mark.parametrize(
    ("graph", "query", "valid"),
    [
        ("X -> Y; missing Y", "P(Y)", (True, True, True)),
        ("X -> Y; X -> R_Y", "P(Y)", (False, True, True)),
        ("X -> Y; X -> R_Y", "linear(Y ~ X)", (True, True, True)),
        ("X -> Y -> R_Y", "P(Y)", (False, False, False)),
        ("X -> Y -> R_Y", "logit(Y ~ X)", (True, False, False)),
        ("X -> Y; X -> R_X", "linear(Y ~ X)", (True, False, True)),
        ("X -> Y -> R_X; X -> R_Y", "P(X, Y)", (False, False, True)),
        ("X -> Y; X -> R_Y; missing X", "P(Y)", (False, False, True)),
        ("A -> B -> C; A -> R_B; B -> R_C; dropout A, B, C", "E[C]", (False, True, True)),
        ("A -> B -> C; A -> R_B; B -> R_C; missing A", "E[C]", (False, False, True)),
        ("Z -> {T, Y, R_Y}; T -> Y", "ATE(T -> Y)", (False, True, True)),
        ("T -> Y; T <-> Y; missing Y", "ATE(T -> Y)", (False, False, False)),
    ],
)
def test_which_methods_are_valid(graph, query, valid):
    study = mgraph.parse(graph)
    assert tuple(method.valid for method in valid_methods(study.spec, study.query(query))) == valid


def test_a_cause_is_included_and_a_collider_left_out():
    study = mgraph.parse("A -> {Y, R_Y}; Y <-> C; C <-> R_Y; P -> Y")
    _, imputation, weighting = valid_methods(study.spec, study.query("E[Y]"))
    assert (
        (imputation.include, imputation.leave_out)
        == (weighting.include, weighting.leave_out)
        == (("A",), ("C",))
    )
    assert "Adding P is harmless" in imputation.reason


@pytest.mark.parametrize("seed", range(150))
def test_valid_complete_cases_give_the_truth(drawn):
    study, query = drawn
    answer = study.recover(query)
    if valid_methods(study.spec, query)[0].valid and not study.spec.applies:
        model = Model(study.spec, 0, () if isinstance(query, Distribution | Mean | OddsRatio) else "ABCD")
        if len(getattr(query, "terms", "1")) == 1:
            found = answer.estimate(model.population(), weights="w", intervals=False).table.complete_case
            np.testing.assert_allclose(found.to_numpy()[-1], model.truth(query)[-1], atol=1e-7)


@pytest.mark.parametrize("seed", range(200))
def test_imputation_and_weights_restore_the_law(drawn):
    study, query = drawn
    graph, names = study.graph, [*sum(query.target, ())]
    if query.target.do or study.spec.applies or any(isinstance(name, Binned) for name in names):
        return
    _, imputation, weighting = valid_methods(study.spec, query)
    model = Model(study.spec)
    if imputation.valid:  # missing at random: the chance of a pattern is flat in what it hides
        kept = [*names, *imputation.include]
        gappy = [name for name in kept if name in graph.missing]
        law = model.law([*map(Indicator, gappy), *kept]) / model.law(kept)
        for pattern in np.ndindex(*[2] * len(gappy)):
            hidden = tuple(kept.index(name) for name, gap in zip(gappy, pattern, strict=True) if gap)
            assert np.ptp(law[pattern], axis=hidden).max() < 1e-12
    if weighting.reason.startswith("Weight"):
        data = model.population().assign(
            **{f"R_{name}": lambda d, n=name: d[n].isna() for name in graph.missing}
        )
        factors = re.findall(r"P\((R_\w) = 0(?: \| (.*?))?\)", weighting.reason)
        weights, rows = data.w.copy(), data[names].notna().all(axis=1)
        for indicator, conditions in factors:
            used = ~data[re.findall(r"R_\w", conditions)].any(axis=1)
            strata = [used, *(data[name] for name in re.findall(r"\b[A-D]\b", conditions))]
            total, seen = (w.groupby(strata).transform("sum") for w in (data.w, data.w * ~data[indicator]))
            weights, rows = weights * total / seen, rows & used & ~data[indicator]
        truth = model.law(names)
        found = weights[rows].groupby([data[name] for name in names]).sum().to_numpy().reshape(truth.shape)
        outcomes = tuple(range(len(query.target.of)))
        np.testing.assert_allclose(found / found.sum(outcomes), truth / truth.sum(outcomes), atol=1e-9)
