import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mgraph
from mgraph import convert
from mgraph.model.nodes import spell

NAMES = ["X", "body mass", 'a "b"', "a\\b", "graph", "dag", "年齢", "R_column", "1st", "order", "a`b", "x->y"]


@st.composite
def studies(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6, unique=True))
    roles = [draw(st.sampled_from(["observed", "missing", "latent"])) for _ in names]
    nodes = [
        *map(spell, names),
        *("R_" + spell(n) for n, r in zip(names, roles, strict=True) if r == "missing"),
    ]
    lines = [f"{role} {spell(name)}" for role, name in zip(roles, names, strict=True)]
    for i, tail in enumerate(nodes):
        for head in nodes[i + 1 :]:
            lines += [f"{tail} {arrow} {head}" for arrow in draw(st.sets(st.sampled_from(["->", "<->"])))]
    return mgraph.parse("\n".join(lines))


def shape(study):
    graph = study.graph
    edges = {frozenset(edge[:2]) if edge.bidirected else edge for edge in graph.edges}
    return set(graph.variables), graph.missing, graph.latent, edges


@settings(max_examples=60, derandomize=True, deadline=None)
@given(studies())
def test_round_trips(study):
    assert shape(mgraph.from_dagitty(convert.to_dagitty(study.spec))) == shape(study)
    assert shape(mgraph.from_networkx(convert.to_networkx(study.spec))) == shape(study)


def test_networkx_sees_what_a_bidirected_edge_opens():
    dag = convert.to_networkx(mgraph.parse("X <-> R_Y; X <-> Y").spec)
    assert nx.is_d_separator(dag, "Y", "R_Y", set()) and not nx.is_d_separator(dag, "Y", "R_Y", {"X"})


def test_a_plain_digraph():
    dag = nx.DiGraph([("X", "Y"), ("X", "R_Y"), (1, "X", {"bidirected": True})])
    assert shape(mgraph.from_networkx(dag)) == shape(mgraph.parse("X -> {Y, R_Y}; `1` <-> X"))


@pytest.mark.parametrize(
    "dag", [nx.Graph([(1, 2)]), nx.DiGraph([(1, 2), (2, 1)]), nx.DiGraph([(1, "1")]), "X"]
)
def test_what_is_no_dag_is_refused(dag):
    with pytest.raises(mgraph.MGraphError):
        mgraph.from_networkx(dag)


def test_dot_quotes_names():
    dot = convert.to_dot(mgraph.parse('`a"b\\` -> R_Y; Y <-> `a"b\\`').spec)
    assert r'"a\"b\\" -> "R_Y";' in dot and r'"Y" -> "a\"b\\" [dir=both' in dot


def test_an_indicator_and_a_column_of_one_name_are_not_merged():
    with pytest.raises(mgraph.MGraphError, match="both called R_x"):
        convert.to_dagitty(mgraph.parse("`R_x` -> R_x").spec)
