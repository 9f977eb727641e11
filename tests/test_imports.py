"""No module imports itself in a circle, also through a function's body or `TYPE_CHECKING`."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imports():
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "memstore").rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        if module == "memstore.store.lazy":
            file = file.with_suffix(".pyi")  # it names what the module imports on first use
        nodes = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)]
        named = [(node.module, f"{node.module}.{alias.name}") for node in nodes for alias in node.names]
        graph[module] = {inner if inner in files else outer for outer, inner in named} & files.keys()
    return graph


def test_there_is_no_import_circle():
    graph = imports()
    assert "memstore.store.pipeline" in graph["memstore.store.lazy"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)
