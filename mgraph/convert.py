"""Graphs to and from dagitty, DOT and networkx. Only the graph travels, and dagitty's exposure and outcome.

Elsewhere an indicator is a node called R_X beside a node X.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, islice, product
from typing import TYPE_CHECKING

from mgraph.errors import MGraphError, SourceError
from mgraph.grammar import parse_study
from mgraph.grammar.statements import MAX_QUERIES
from mgraph.model.graph import Edge, NodeKind, kind_of
from mgraph.model.nodes import Indicator, Node, declarable, plain_name, spell
from mgraph.model.query import Effect
from mgraph.model.spec import Spec

if TYPE_CHECKING:
    import networkx


_DOT_STYLES: dict[NodeKind, str] = {
    "observed": 'shape=box, style="rounded,filled", fillcolor="#cfe0f2"',
    "missing": 'shape=box, style="rounded"',
    "latent": 'shape=ellipse, style="dashed"',
    "indicator": 'shape=box, style="filled", fillcolor="#fbe7b2"',
}


def to_dagitty(spec: Spec) -> str:
    graph, names = spec.graph, _quoted_names(spec, backslashes=False)
    roles = defaultdict(list, {name: ["latent"] for name in graph.latent})
    if effect := next((query for query in spec.queries if isinstance(query, Effect)), None):
        roles[effect.treatment].append("exposure")  # type: ignore[index]
        roles[effect.outcome.node].append("outcome")  # type: ignore[index]
    for name in graph.measured:
        if name.startswith("R_"):
            roles[name].append("observed" if name not in graph.missing else "missing")
    lines = [names[node] + (f" [{','.join(roles[node])}]" if roles[node] else "") for node in graph.nodes]  # type: ignore[index]
    lines += [f"{names[tail]} {'<->' if both else '->'} {names[head]}" for tail, head, both in graph.edges]
    return "\n".join(["dag {", *lines, "}"])


def to_dot(spec: Spec) -> str:
    graph, names = spec.graph, _quoted_names(spec, backslashes=True)
    lines = ["rankdir=LR", *(f"{names[node]} [{_DOT_STYLES[kind_of(node, graph)]}]" for node in graph.nodes)]
    for tail, head, both in graph.edges:
        lines.append(f"{names[tail]} -> {names[head]}" + " [dir=both, style=dashed, constraint=false]" * both)
    return "\n".join(["digraph {", *(f"  {line};" for line in lines), "}"])


def to_networkx(spec: Spec) -> networkx.DiGraph:
    """A DAG whose nodes have a `kind`. The cause behind A <-> B is a node "A<->B" of kind "bidirected"."""
    import networkx

    names, dag = _distinct_names(spec), networkx.DiGraph()
    dag.add_nodes_from((names[node], {"kind": kind_of(node, spec.graph)}) for node in spec.graph.nodes)
    for tail, head, bidirected in spec.graph.edges:
        if bidirected:
            dag.add_node(cause := f"{names[tail]}<->{names[head]}", kind="bidirected")
            dag.add_edges_from([(cause, names[tail]), (cause, names[head])])
        else:
            dag.add_edge(names[tail], names[head])
    return dag


def from_networkx(dag: networkx.DiGraph) -> Spec:
    """The inverse of `to_networkx`. `kind` is optional, and an edge may have `bidirected=True`."""
    import networkx

    if not isinstance(dag, networkx.DiGraph):
        raise MGraphError(
            f"from_networkx needs a networkx DiGraph or MultiDiGraph, not {type(dag).__name__}."
        )
    kinds = dict(dag.nodes(data="kind"))
    causes = {node for node, kind in kinds.items() if kind == "bidirected"}
    roles = {str(node): {str(kind)} for node, kind in kinds.items() if node not in causes}
    if len(roles) + len(causes) < len(dag):
        raise MGraphError("<networkx>: two nodes have the same name once written as text.")
    for node, kind in kinds.items():
        if kind not in (None, "bidirected", *_DOT_STYLES):
            raise MGraphError(
                f"<networkx>: the kind of {node} is {kind!r}, not one of {', '.join(_DOT_STYLES)}."
            )
        if node in causes and dag.in_degree(node):
            raise MGraphError(f"<networkx>: {node} stands for a bidirected edge, so nothing may cause it.")
    edges = [
        Edge(str(a), str(b), bool(both)) for a, b, both in dag.edges(data="bidirected") if a not in causes
    ]
    for cause in filter(causes.__contains__, dag):
        edges += [Edge(str(a), str(b), True) for a, b in combinations(dag[cause], 2)]
    return _checked(_source(roles, edges), "<networkx>")


def from_dagitty(text: str, origin: str = "<text>") -> Spec:
    """The study, whose `text` is the graph as a .mg file."""
    from mgraph.grammar.dagitty import read_dagitty

    graph = read_dagitty(text, origin)
    return _checked(_source(graph.roles, graph.edges), origin)


def _source(roles: Mapping[str, set[str]], edges: Sequence[Edge]) -> str:
    for name in roles:
        if not name or not name.isprintable():
            raise MGraphError(f"The name {name!r} is empty, or holds a control character.")
    folded = {name.casefold(): name for name in roles}
    nodes: dict[Node, Node] = {}
    for name, held in roles.items():
        of = folded.get(name[2:].casefold()) if name.startswith("R_") else None
        if "indicator" in held and of is None:
            raise MGraphError(f"The indicator {name} must be called R_ and then the name of its variable.")
        nodes[name] = name if of is None or held & {"observed", "missing"} else Indicator(of)
    missing = {node.of for node in nodes.values() if isinstance(node, Indicator)}
    missing |= {name for name, held in roles.items() if "missing" in held}
    # Papers draw X*, the recorded X, as a child of X and R_X; here it goes without saying.
    recorded = {head for tail, head, _ in edges if head == tail[2:] + "*" and nodes[tail] != tail}  # type: ignore[operator]
    recorded -= {end for tail, head, both in edges for end in (tail, head)[: 1 + both]}

    declared = defaultdict(list)
    for name, held in roles.items():
        if nodes[name] == name and name not in recorded:
            kind = "missing" if name in missing else "latent" if "latent" in held else "observed"
            declared[kind].append(name)
    lines = [
        f"{kind} {', '.join(map(declarable, declared[kind]))}"
        for kind in ("observed", "missing", "latent")
        if declared[kind]
    ]
    kept = (Edge(nodes[tail], nodes[head], both) for tail, head, both in edges if head not in recorded)
    lines += ["", *map(str, dict.fromkeys(kept)), ""]
    if not missing:
        lines += [
            "# No variable has gaps yet. For each X that has, move it from `observed` to `missing`, and",
            "# add an edge into R_X from each cause of its gaps. If a node is that indicator, rename it R_X.",
        ]
    ends = ([name for name, held in roles.items() if role in held] for role in ("exposure", "outcome"))
    effects = islice(product(*ends), MAX_QUERIES + 1)  # enough for the parser to refuse
    lines += [f"query ATE({spell(nodes[cause])} -> {spell(nodes[effect])})" for cause, effect in effects]
    return "\n".join(lines).rstrip()


def _checked(source: str, origin: str) -> Spec:
    try:
        return parse_study(source, origin)
    except SourceError as error:  # its line and column are of a text that the user has not seen
        raise MGraphError(f"{origin}: {error.cause}") from None


def _distinct_names(spec: Spec) -> dict[Node, str]:
    for node in spec.graph.indicators:
        if plain_name(node) in spec.graph.variables:
            raise MGraphError(
                f"{spec.origin}: a variable and an indicator are both called {plain_name(node)}, "
                "which only a .mg file can tell apart."
            )
    return {node: plain_name(node) for node in spec.graph.nodes}


def _quoted_names(spec: Spec, backslashes: bool) -> dict[Node, str]:
    quoted = {}
    for node, name in _distinct_names(spec).items():
        bare = not backslashes and name.isascii() and name.isidentifier()
        if bare and name not in ("graph", "node", "edge"):
            quoted[node] = name
            continue
        if name.endswith("\\") and not backslashes:
            raise MGraphError(
                f"{spec.origin}: dagitty cannot write {spell(node)}, which ends in a backslash."
            )
        quoted[node] = '"' + (name.replace("\\", "\\\\") if backslashes else name).replace('"', '\\"') + '"'
    return quoted
