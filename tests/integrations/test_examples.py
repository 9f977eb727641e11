"""Each example runs and prints what it should, and each extra is optional."""

import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.integrations.support import MARKER, require
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PRINTED = {
    "use_a_secret": [
        "stopped: verify_first",
        "3 open orders for Bearer memref_",
        "nothing here for Bearer memref_",
    ],
    "claude_memory_tool": [
        "     1\tStand-up is at 09:30.",
        "[pii withheld]",
        "error: a path must stay inside /memories",
    ],
    "langgraph_approval": ["waiting: {'order': 'A-17'}\nrefunded A-17\n", "not refunded: B-40"],
    "langgraph_own_store": ["refused: credential", MARKER, f"'visitors', 'password': '{PASSWORD}'"],
    "langgraph_tenants": [
        "globex {'theme': 'light'}",
        f"acme {{'password': '{MARKER}', 'theme': 'dark'}}",
        f"the host sees {{'password': '{PASSWORD}', 'theme': 'dark'}}",
    ],
}

FRAMEWORKS = {
    "openai_agents_support": "agents",
    "pydantic_ai_support": "pydantic_ai",
    "langchain_support": "langchain",
}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def test_every_example_is_run_here():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {
        *PRINTED,
        *FRAMEWORKS,
        "mcp_client",
        "mem0_guard",
        "review_page",  # by tests/web/test_browser.py
    }


@pytest.mark.parametrize("name", PRINTED)
def test_example(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert [text for text in PRINTED[name] if text not in printed] == []


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_whole_run_on_each_framework(name):
    require(FRAMEWORKS[name])
    result = python(EXAMPLES / f"{name}.py")
    assert result.returncode == 0, result.stderr
    corrected, acme, globex, waiting, approved, _, rejected, *totals = result.stdout.splitlines()
    assert '"outcome":"admitted"' in corrected
    assert "Ana's e-mail is [pii withheld]." in acme and "Nothing was found" in globex
    assert (waiting, approved) == ("waiting: [{'order': 'A-17'}]", "finished: refunded A-17")
    assert "refunded" not in rejected
    assert totals == ["answers: ['rejected', 'approved']", "runs: 1"]
    assert "mailbox" not in result.stdout


def test_a_real_client_over_stdio():
    result = python(EXAMPLES / "mcp_client.py")
    assert result.stdout.splitlines() == [
        "note: admitted",
        "password: refused",
        "with the fix: admitted",
        f"recall: verify_first: {VPN_WITHHELD}",
        "reveal: denied",
        f"with a grant: {VPN_NOTE}",
    ], result.stderr


@pytest.mark.skipif(not find_spec("mem0"), reason="mem0ai is not installed")
def test_mem0():
    # In a process of its own, since the example turns mem0's telemetry off before importing it.
    result = python(EXAMPLES / "mem0_guard.py")
    assert result.stdout.splitlines() == [
        "refused: credential",
        "found: Prefers tabs to spaces.",
        f"found: The Wi-Fi password is {MARKER}.",
    ], result.stderr


WITHOUT_EXTRAS = """
import importlib, sys
import memstore, memstore.integrations.functions
from memstore import *

extras = ("anthropic", "langgraph", "mcp")
assert not {*extras, "agents", "langchain_core", "pydantic_ai", "starlette"} & sys.modules.keys()
sys.modules.update(dict.fromkeys(extras))
for extra in extras:
    try:
        importlib.import_module(f"memstore.integrations.{extra}")
    except MissingExtra as error:
        print(error)
from memstore.cli import main
main(["mcp", "--agent", "bot", "--db", sys.argv[1]])
"""


def test_without_an_extra_it_says_what_to_install(tmp_path):
    result = python("-c", WITHOUT_EXTRAS, tmp_path / "store.db")
    advice = [
        line.partition("run ")[2] for line in [*result.stdout.splitlines(), *result.stderr.splitlines()]
    ]
    assert advice == [f"pip install '.[{extra}]'" for extra in ("anthropic", "langgraph", "mcp", "mcp")]
    assert result.returncode == 2
    assert list(tmp_path.iterdir()) == []
