import json
import re
import subprocess
import sys
from dataclasses import replace
from itertools import combinations, pairwise, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import random_study
from witnesses import check_witness

from mgraph.grammar import parse_query, parse_study
from mgraph.reason import decide
from mgraph.reason.problem import Problem
from mgraph.reason.prove.proof import Attempt
from mgraph.reason.refute import refute
from mgraph.reason.refute.budget import Budget
from mgraph.reason.refute.equivalence import find_equivalent_models
from mgraph.reason.refute.setting import Setting
from mgraph.reason.refute.trial import fault
from mgraph.reason.refute.witness import build_witness

studies = st.integers(0, 10**6).map(lambda seed: random_study(Random(seed)))


def problem_of(text, query):
    spec = parse_study(text)
    return Problem(spec, parse_query(query, spec))


def checked(text, query, thorough=True):
    problem = problem_of(text, query)
    refutation = refute(problem, 1, thorough)
    assert refutation
    check_witness(problem.spec, problem.query, json.loads(json.dumps(refutation.witness.to_dict())))
    return refutation


def edges_of(refutation):
    return {str(edge) for edge in refutation.culprit.edges}


def chain(*parts):
    return " -> ".join(parts)


@pytest.mark.parametrize(
    ("text", "query", "words"),
    [
        ("Age -> Income -> R_Income", "P(Income)", "Income causes its own missingness"),
        ("Y <-> R_Y", "E[Y]", "Y and its missingness share a hidden cause"),
        ("latent U; U -> {Y, R_Y}", "P(Y)", "Y and its missingness share a hidden cause (U)"),
        ("latent U; Y -> U -> R_Y", "P(Y)", "Y causes its own missingness by way of U"),
        ("Y -> Z <-> R_Y", "P(Y, Z)", "Y is tied to its own missingness by Y -> Z <-> R_Y"),
        (
            "X -> Y -> R_X -> R_Y; X -> R_Y",
            "P(X, Y)",
            "Whether Y is missing depends on X and on whether X is, "
            "and that bears on the query through X -> Y, Y -> R_X",
        ),
        (
            "X -> Y -> R_X; dropout X, Y",
            "P(Y)",
            "Dropout ties Y to its own missingness: Y -> R_X -> R_Y",
        ),
        (
            "T -> Y; T <-> Y",
            "ATE(T -> Y)",
            "Hidden causes confound the effect of T, and nothing measured can undo that: T -> Y, T <-> Y",
        ),
    ],
)
def test_the_culprit_is_named_in_words(text, query, words):
    assert str(checked(text, query).culprit) == words


@pytest.mark.parametrize(
    "query",
    [
        'P(Y = "yes" | X = "low", Z)',
        "E[Y | do(X)]",
        "ATE(X -> Y | Z)",
        'RR(X -> Y = "yes", treated = "new", control = "old")',
        "OR(X, Y | Z)",
        "linear(Y ~ X + Z)",
        "logit(Y ~ X + Z)",
    ],
)
def test_a_witness_differs_on_the_contrast_that_was_asked_for(query):
    checked("Z -> X -> Y; Z -> Y; {X, Y} -> R_Y", query)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("X -> Y -> R_Y", "OR(X, Y)"),
        ("X -> Y -> R_Y", "logit(Y ~ X)"),
        ("X -> Y -> R_Y", "P(X | Y)"),
        ("Y -> T; Y -> R_Y", "ATE(T -> Y)"),
        ("Y -> Z <-> R_Y", "P(Y)"),
        ("X -> Y; X -> R_Y; R_X -> R_Y", "P(X, Y)"),
    ],
)
def test_a_recoverable_query_has_no_witness_though_its_neighbours_do(text, query):
    setting = Setting(problem_of(text, query))
    assert fault(setting.shape(setting.edges), Budget(10**6)) is None


def test_a_regression_witness_keeps_the_form_with_two_terms():
    refutation = checked("{X, Z} -> Y -> R_X; Z -> R_X; X -> R_Y; Y -> R_Y", "logit(Y ~ X + Z)")
    assert str(refutation.witness).startswith("Two models of this graph give exactly the same data")
    setting = Setting(problem := problem_of("{X, Z} -> Y -> R_Y", "linear(Y ~ X + Z)"))
    witness = build_witness(setting, frozenset(setting.edges)).to_dict()
    assert set(witness["parents"]["Y"]) == {"X", "Z"}
    check_witness(problem.spec, problem.query, witness)


def test_conditioning_on_bins_is_not_conditioning_on_the_variable():
    text = "X -> Y; X -> R_X"
    assert refute(problem_of(text, "P(Y | X)")) is None
    checked(f"{text}; X -> R_Y; bin X at 30", "P(Y | X)")


def test_a_confounder_needs_more_states_than_its_neighbours():
    refutation = checked("Z -> {T, Y, R_Z}; T -> Y", "P(Y | do(T))")
    assert refutation.witness.models[0]["Z"].size > 4


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("dropout " + ", ".join(f"Y{i}" for i in range(12)) + "; Y5 -> R_Y5", "E[Y5]"),
        ("dropout A, B; Y -> R_Y", "P(Y)"),
        ('applies Wage if Job = "yes"; Wage -> R_Wage; Job -> R_Wage', "E[Wage]"),
        ('applies Wage if Job = "yes" else 0; missing Job; Wage -> R_Wage', "E[Wage]"),
    ],
)
def test_a_witness_obeys_what_the_file_states(text, query):
    checked(text, query)


def test_a_skipped_question_gives_its_condition_away():
    """Wage exists just where Job is "yes", so a self-masked Job has no witness."""
    assert refute(problem_of('applies Wage if Job = "yes"; Job -> {Wage, R_Job}', 'P(Job = "yes")')) is None


def test_long_dropout_is_decided():
    waves = [f"Y{i}" for i in range(60)]
    text = f"dropout {', '.join(waves)}; {chain(*waves)}; Y59 -> R_Y59"
    assert edges_of(refute(problem_of(text, "E[Y59]"))) == {"Y59 -> R_Y59"}


def test_a_long_path_in_a_large_graph():
    path = ["T", *(f"M{i}" for i in range(16)), "Y"]
    random = Random(0)
    others = [f"V{i}" for i in range(180)]
    lines = [chain(*path), "Y -> R_Y"]
    lines += [f"{random.choice(others[:i])} -> {others[i]}" for i in range(1, 180) for _ in range(2)]
    lines += [f"{random.choice(others)} -> {name}" for name in path]
    lines += [f"{random.choice(others[:i])} -> R_{others[i]}" for i in range(1, 180, 2)]
    refutation = checked("\n".join(lines), "ATE(T -> Y)")
    assert edges_of(refutation) == {"Y -> R_Y", *(chain(*pair) for pair in pairwise(path))}


@pytest.mark.parametrize("query", ["P(Y | do(X))", "ATE(X -> Y)", 'RR(X -> Y = "yes")', "E[Y | do(X), Z]"])
@pytest.mark.parametrize("hidden", ["X <-> A0 <-> A1 <-> A2", "latent U; U -> {X, A0, A1, A2}"])
def test_a_long_hedge(hidden, query):
    others = [f"A{i}" for i in range(8)]
    text = f"{hidden}; {' <-> '.join([*others[2:], 'M'])}; {chain(*others[::-1], 'X', 'M', 'Y')}; Y -> Z"
    assert len(checked(text, query).culprit.edges) >= 15


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_with_nothing_missing_every_effect_is_decided(seed):
    random = Random(seed)
    names = [f"V{i}" for i in range(random.randint(3, 9))]
    lines = [f"observed {', '.join(names)}", "latent U", f"U -> {{{', '.join(random.sample(names, 3))}}}"]
    for one, other in combinations(names, 2):
        lines += [f"{one} {arrow} {other}" for arrow in ("->", "->", "<->") if random.random() < 0.25]
    x, y = sorted(random.sample(names, 2))
    z = random.choice([name for name in names if name not in (x, y)])
    query = random.choice([f"P({y} | do({x}))", f"P({y} | do({x}), {z})", f"ATE({x} -> {y})"])
    problem = problem_of("\n".join(lines), query)
    decision = decide(problem.spec, problem.query)
    if not decision.proof:
        check_witness(problem.spec, problem.query, decision.refutation.witness.to_dict())


def test_a_confounder_with_proxies_is_blamed_last():
    text = "proxies U: a, b, c; U -> {T, Y}; T -> Y -> R_Y"
    assert edges_of(checked(text, "ATE(T -> Y)")) == {"T -> Y", "Y -> R_Y"}


def test_odd_names_stay_apart_in_a_witness():
    witness = refute(problem_of("`R_x` -> x -> R_x; `R_x` -> R_x", "OR(`R_x`, x)")).witness
    assert set(witness.parents) == {"`R_x`", "x", "R_x"}


KNOWN_PATHS = [
    "X -> R_X",
    "X <-> R_X",
    *(f"X {first} A <-> R_X" for first in ("->", "<->")),
    *(f"X {first} A <-> B <-> R_X" for first in ("->", "<->")),
    "latent U; X -> A <- U -> R_X",
    "latent U; X -> A <-> U -> R_X",
    "latent U; X <- U -> A <-> R_X",
    "latent U; X -> U -> A <-> R_X",
    "latent U, V; X <- U <-> V -> R_X",
    "latent U, V; X -> U -> V -> R_X",
]


@pytest.mark.parametrize("text", KNOWN_PATHS)
def test_every_known_shape_has_a_witness(text):
    names = [name for name in "XAB" if name in text]
    for roles in product((True, False), repeat=len(names)):
        of = [name for name, is_outcome in zip(names, roles, strict=True) if is_outcome]
        rest = [f"{name} = 0" for name in names if name not in of]
        if of:
            checked(text, f"P({', '.join(of)}{' | ' * bool(rest)}{', '.join(rest)})", thorough=False)


def test_a_known_culprit_needs_no_numpy():
    code = (
        "import sys, mgraph; answer = mgraph.parse('Y -> R_Y').recover('P(Y)');"
        "print(answer.culprit, *answer.remedies, 'numpy' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.startswith("Y causes") and output.endswith("False\n")


@settings(max_examples=120, derandomize=True, deadline=None)
@given(studies)
def test_each_no_has_a_witness_and_a_culprit_that_cannot_shrink(study):
    problem = problem_of(*study)
    spec, query = problem.spec, problem.query
    if refutation := decide(spec, query).refutation:
        check_witness(spec, query, refutation.witness.to_dict())
        if not (spec.dropout or spec.applies):
            for dropped in refutation.culprit.edges:
                edges = tuple(edge for edge in refutation.culprit.edges if edge != dropped)
                assert not decide(replace(spec, graph=replace(spec.graph, edges=edges)), query).refutation


@settings(max_examples=150, derandomize=True, deadline=None)
@given(studies, st.randoms(use_true_random=False))
def test_prover_and_refuter_never_both_succeed(study, random):
    """The search skips what the prover proves, so here the rank test runs on subgraphs by itself."""
    problem = problem_of(*study)
    if Attempt(problem).prove(8000):
        assert refute(problem, 1, thorough=False) is None
        setting = Setting(problem)
        for share in (1, 0.7, 0.5):
            links = setting.relevant(link for link in setting.edges if random.random() <= share)
            assert fault(setting.shape(links), Budget(4000)) is None


@settings(max_examples=40, derandomize=True, deadline=None)
@given(studies, st.randoms(use_true_random=False))
def test_a_no_depends_on_neither_names_nor_order_nor_the_cache(study, random):
    text, query = study
    first = refute(problem_of(text, query))
    find_equivalent_models.cache_clear()
    renaming = dict(zip("ABCD", random.sample("WXYZ", 4), strict=True))

    def renamed(source):
        return re.sub(r"(?<![A-Z])[A-D](?![A-Z])", lambda match: renaming[match[0]], source)

    lines = renamed(text).splitlines()
    second = refute(problem_of("\n".join(random.sample(lines, len(lines))), renamed(query)))
    assert (first and len(first.culprit.edges)) == (second and len(second.culprit.edges))


def test_a_self_masked_outcome_in_a_dense_graph():
    random = Random(0)
    lines = [f"V{j} -> V{i}" for i in range(1, 120) for j in random.sample(range(i), min(i, 30))]
    lines += [f"V{random.randrange(120)} -> R_V{i}" for i in range(0, 120, 2)]
    refutation = checked("\n".join([*lines, "V119 -> R_V119"]), "ATE(V20 -> V119)")
    assert len(refutation.culprit.edges) <= 3
