"""Data flows one way, and the imports show it: those inside functions and those for annotations too."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).resolve().parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    .removeprefix("mgraph.")
    .removesuffix(".__init__"): path
    for folder in ("mgraph", "estimate", "grammar")
    for path in sorted((ROOT / folder).rglob("*.py"))
}

# Each layer, and what it may import besides itself. A module is in the layer with the longest name that fits.
SHARED = ("model", "errors", "progress")
BASE = (*SHARED, "estimate")
API = ("__init__", "answer", "results", "study")
LAYERS = {
    "errors": (),
    "progress": (),
    "model": ("errors",),
    "grammar": ("model", "errors"),
    "reason": ("model", "errors", "reason.replay"),
    "reason.replay": ("model", "errors", "reason.uncensored"),
    "estimate": SHARED,  # the array types, errors, options and formulas that the back end shares
    "estimate.data": BASE,
    "estimate.inference": (*BASE, "estimate.data"),
    "estimate.models": (*BASE, "estimate.data", "estimate.inference"),
    "estimate.estimands": (*BASE, "estimate.data", "estimate.inference", "estimate.models"),
    "estimate.estimators": (
        *BASE,
        "estimate.data",
        "estimate.inference",
        "estimate.models",
        "estimate.estimands",
    ),
    "analysis": (
        *BASE,
        "reason",
        *(f"estimate.{part}" for part in ("data", "inference", "estimands", "estimators")),
    ),
    "present": SHARED,
    "simulate": (*BASE, "estimate.data"),  # an oracle: it shares only the rule that matches levels
    "convert": (*SHARED, "grammar"),
    "start": (*SHARED, "grammar", "estimate.data", "present"),
    **dict.fromkeys(
        API,
        (*API, *SHARED, "grammar", "reason", "estimate.data", "analysis", "present", "simulate", "convert"),
    ),
    "cli": (*API, *SHARED, "estimate.data", "analysis", "present", "start"),
    "__main__": ("cli",),
}
EXPORTS = ("estimate", "estimate.estimators.proxies")  # the package's own file offers two names from there


@cache
def nodes(module):
    return list(ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))))


def imports(module):
    """Our modules that this one imports. One that imports by name may import any module under it."""
    for node in nodes(module):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        for name in names:
            if name == "importlib.import_module":
                yield from (other for other in FILES if other.startswith(f"{module}."))
            elif name.partition(".")[0] == "mgraph":
                inner = name.partition(".")[2]
                yield inner if inner in FILES else inner.rpartition(".")[0] or "__init__"


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def layer_of(module):
    return max((layer for layer in LAYERS if within(module, layer)), key=len)


@pytest.mark.parametrize("module", FILES)
def test_a_module_imports_only_its_own_layer_and_those_below(module):
    allowed = (layer_of(module), *LAYERS[layer_of(module)])
    strays = {other for other in imports(module) if not {other, layer_of(other)} & {*allowed}}
    assert {other for other in strays if not (module == EXPORTS[0] and within(other, EXPORTS[1]))} == set()


def test_there_is_no_import_cycle():
    graph = nx.DiGraph((module, other) for module in FILES for other in imports(module))
    assert next(nx.simple_cycles(graph), None) is None


def test_no_two_classes_share_a_name():
    names = Counter(node.name for module in FILES for node in nodes(module) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_its_estimand_knows_a_kind_of_query():
    kinds = {"Distribution", "Mean", "Effect", "OddsRatio", "Regression"}
    users = [
        (alias.name, module)
        for module in FILES
        if within(module, "estimate") or within(module, "analysis")
        for node in nodes(module)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.name in kinds
    ]
    assert sorted(kind for kind, _ in users) == sorted(kinds)
    assert all(within(module, "estimate.estimands") for _, module in users)
