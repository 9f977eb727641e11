"""`memstore hook claude-code`, by the protocol: an event on standard input, and exit 2 to stop the call."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from memstore.cli import cli
from tests.samples import PASSWORD, VPN_NOTE, vendor_token


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "memory" / "shop").mkdir(parents=True)
    return folder


def event(project, tool, path, **given):
    given["file_path"] = str(project / path)
    return json.dumps(
        {"hook_event_name": "PreToolUse", "cwd": str(project), "tool_name": tool, "tool_input": given}
    )


def hook(*args, **given):
    return CliRunner().invoke(cli, ["hook", "claude-code"], input=event(*args, **given))


@pytest.mark.parametrize(
    "path", ["CLAUDE.md", "api/AGENTS.md", "memory-bank/tech.md", "../../.claude/projects/shop/memory/ops.md"]
)
@pytest.mark.parametrize("value", [vendor_token(), "ana.reis@mailbox.org"], ids=["token", "mail"])
def test_a_value_is_stopped_with_advice_and_is_not_repeated(project, path, value):
    result = hook(project, "Write", path, content=f"# Notes\n\n- Deploys use {value}\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "on line 3" in result.stderr and "where it is kept" in result.stderr
    assert value not in result.stderr


def test_a_link_to_a_memory_file_is_guarded(project):
    (project / "notes.txt").symlink_to(project / "CLAUDE.md")
    assert hook(project, "Write", "notes.txt", content=VPN_NOTE).exit_code == 2


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("Use tabs.", "Use spaces.", 0),
        (VPN_NOTE, f"Since May: {VPN_NOTE}", 0),
        (VPN_NOTE, "The VPN password is in $VPN_PASSWORD.", 0),
        ("Use tabs.", "Never wire money without a second approval.", 0),
        (PASSWORD, "Otter-42-Brick", 2),
        ("TODO", "Otter-42-Brick", 2),
        ("text that is not there", "The wifi password is Otter-42-Brick.", 2),
    ],
)
def test_only_what_an_edit_adds_is_judged_and_in_its_context(project, old, new, code):
    (project / "CLAUDE.md").write_text(text := f"Use tabs.\n\n{VPN_NOTE}\n\nwifi password: TODO\n")
    edit = {"old_string": old, "new_string": new}
    assert hook(project, "Edit", "CLAUDE.md", **edit).exit_code == code
    assert hook(project, "MultiEdit", "CLAUDE.md", edits=[edit]).exit_code == code
    assert (project / "CLAUDE.md").read_text() == text


def test_it_fails_closed(project, monkeypatch):
    assert CliRunner().invoke(cli, ["hook", "claude-code"], input="{").exit_code == 2
    assert hook(project, "Write", "CLAUDE.md", content=None).exit_code == 2
    assert "limit" in hook(project, "Write", "CLAUDE.md", content="word " * 300_000).stderr
    monkeypatch.setattr("memstore.detect.scanner.Scanner.scan", lambda *_: 1 / 0)
    assert hook(project, "Write", "CLAUDE.md", content="Use tabs.").exit_code == 2


@pytest.mark.parametrize(
    ("tool", "path"),
    [("Write", ".env"), ("Write", "README.md"), ("Write", "src/memory/cache.py"), ("Read", "CLAUDE.md")],
)
def test_other_files_pass_with_no_detector_loaded_and_no_store_made(project, tool, path):
    command = [sys.executable, "-X", "importtime", "-m", "memstore", "hook", "claude-code"]
    done = subprocess.run(
        command, input=event(project, tool, path, content=VPN_NOTE), capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, list(project.iterdir())) == (0, "", [])
    assert "memstore.audit.hook" in done.stderr
    assert not any(name in done.stderr for name in ("memstore.detect", "numpy", "pydantic"))
