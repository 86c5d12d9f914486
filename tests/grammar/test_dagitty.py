import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mgraph
from mgraph import from_dagitty
from mgraph.grammar import dagitty

FROM_THE_WEB_PAGE = """\ufeffdag {\r
bb="-3,-0.5,2,1.2"\r
"Body mass" [exposure,pos="-2.000,1.000"]\r
Death [outcome,pos="1.000,1.000"]\r
Genes [latent,pos="0,0"]\r
R_Death [pos="1,0"]\r
"Body mass" -> Death [pos="0.1,-0.2"]\r
"Body mass" -> R_Death\r
Genes -> Death\r
}\r
"""


def edges(text):
    return {str(edge) for edge in from_dagitty(text).graph.edges}


def test_the_code_of_the_web_page():
    study = from_dagitty(FROM_THE_WEB_PAGE)
    assert edges(FROM_THE_WEB_PAGE) == {"`Body mass` -> Death", "`Body mass` -> R_Death", "Genes -> Death"}
    assert (study.graph.latent, study.graph.missing) == ({"Genes"}, {"Death"})
    assert list(map(str, study.queries)) == ["ATE(`Body mass` -> Death)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a -> b <- c <-> d", {"a -> b", "c -> b", "c <-> d"}),
        ("dag{a->{b c}->d}", {"a -> b", "a -> c", "b -> d", "c -> d"}),
        ("dag G { a -> {b -> c}; }", {"a -> b", "a -> c", "b -> c"}),
        ("a -> b c -> d", {"a -> b", "c -> d"}),
        ("{a, b} -> c [beta=-.5] # note", {"a -> c", "b -> c"}),
        ('dag { graph [bb="0,0,1,1"] dag -> "say \\"x\\"" }', {'dag -> `say "x"`'}),
        ("R_squared -> y; x -> r_x", {"`R_squared` -> y", "x -> r_x"}),
        ('X [unobserved] X -> "X*" <- R_X <- Z', {"Z -> R_X"}),
        ("Income -> R_income", {"Income -> R_Income"}),
    ],
)
def test_edges(text, expected):
    assert edges(text) == expected


def test_roles():
    study = from_dagitty("u [unobserved] {v w} [latent] x [exposure] y [outcome] z [adjusted, latent=0]")
    assert study.graph.latent == {"u", "v", "w"} and str(study.queries[0]) == "ATE(x -> y)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag {\na -- b }", "g.txt:2:3: -- leaves the direction open"),
        ("pdag { a -> b }", "needs a dag"),
        ("a -> b -> a", "g.txt: the graph has a cycle"),
        ("a -> social-class", 'goes in "quotes"'),
        ("dag { a -> ", "ends too early"),
        ("dag { }", "no nodes"),
        ("s [selected] y -> s", "selection"),
        ("x R_x -> y", "an indicator may cause only indicators"),
        ("{" * 5000 + "a" + "}" * 5000, "nested deeper"),
        ("a " * dagitty.MAX_CHARACTERS, "limit"),
        (
            " -> ".join(["{" + " ".join(f"{side}{i}" for i in range(400)) + "}" for side in "ab"]),
            "more edges",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_faults(text, message):
    with pytest.raises(mgraph.MGraphError, match=message):
        from_dagitty(text, "g.txt")


PIECES = [
    "dag",
    "graph",
    "{",
    "}",
    "[",
    "]",
    "->",
    "<-",
    "<->",
    "--",
    "=",
    ";",
    ",",
    '"',
    "\\",
    "\n",
    " ",
    "#",
]
PIECES += [
    "a",
    "b",
    "A",
    "R_a",
    "R_R_a",
    "R_",
    "r_a",
    '"a*"',
    "latent",
    "exposure",
    "outcome",
    "-1",
    "`",
    "\0",
]
NAMES = st.sampled_from(["a", "b", "A", "R_a", "R_b", "R_R_a", '"a*"', "query", "²"]) | st.text(
    max_size=4
).map('"{}"'.format)
STATEMENTS = st.builds("{} {} {}".format, NAMES, st.sampled_from(["->", "<-", "<->"]), NAMES) | st.builds(
    "{} [{}]".format, NAMES, st.sampled_from(["latent", "exposure", "outcome", "indicator", "missing"])
)


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join) | st.lists(STATEMENTS).map("\n".join)
)
def test_only_our_errors_escape_and_what_is_accepted_parses(text):
    study = None
    with contextlib.suppress(mgraph.MGraphError):
        study = from_dagitty(text)
    assert study is None or mgraph.parse(study.spec.text).graph == study.graph
