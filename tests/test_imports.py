"""Imports point down, in the order that a question travels, and no two modules need each other."""

import ast
from graphlib import TopologicalSorter

from tests.conftest import ROOT

LAYERS = [
    {"__main__", "testing"},
    {"frontends"},
    {"__init__"},
    {"api"},
    {"saved"},
    {"engine"},
    {"runs", "privacy"},
    {"workflows"},
    {"agents"},
    {"runtime"},
    {"check", "charts"},
    {"worksheet"},
    {"market"},
    {"material"},
    {"events"},
    {"answer"},
    {"plan"},
    {"models"},
    {"evidence", "settings"},
    {"env_file"},
    {"errors"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def modules(package):
    return {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in (ROOT / package).rglob("*.py")}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(name):
    part = [*name.split("."), "__init__"][1]
    return part if part in DEPTH else "__init__"


def test_imports_point_down():
    """Also those that stand inside a function."""
    ours = modules("copilot")
    assert {name.split(".")[1] for name in ours} == DEPTH.keys()
    upward = [
        (name, other)
        for name, file in ours.items()
        for other in imported(ast.walk(ast.parse(file.read_text())))
        if other.split(".")[0] == "copilot" and part_of(other) != part_of(name)
        if DEPTH[part_of(other)] <= DEPTH[part_of(name)]
    ]
    assert upward == []


def test_the_tool_index_knows_nothing_of_the_copilot():
    for name, file in modules("tools_index").items():
        assert "copilot" not in {other.split(".")[0] for other in imported(ast.walk(ast.parse(file.read_text())))}, name


def test_no_modules_form_a_cycle():
    ours = modules("copilot") | modules("tools_index")
    needs = {
        name: {
            other if other in ours else other.rpartition(".")[0] for other in imported(ast.parse(file.read_text()).body)
        }
        for name, file in ours.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= ours.keys()
