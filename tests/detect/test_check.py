import json

import pytest
from click.testing import CliRunner

from memstore import Store
from memstore.cli import cli
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args, stdin=None: CliRunner().invoke(
        cli, ["check", *args], input=stdin, catch_exceptions=False
    )


def test_a_refusal_is_explained_without_its_value_and_nothing_is_written(check, tmp_path):
    result = check("-", stdin=VPN_NOTE)
    assert result.exit_code == 1
    assert result.output.startswith(
        "refused (credential)\n  found: credential in text, characters 21-31 (password)\n"
    )
    assert result.output.endswith(f"  shown: {VPN_WITHHELD}\n")
    assert PASSWORD not in result.output
    assert list(tmp_path.iterdir()) == []


def test_an_ordinary_note_is_admitted(check):
    result = check("Stand-up is at 09:30.")
    assert (result.exit_code, result.output) == (0, "admitted\n")


def test_the_fix_gets_the_memory_in(check):
    fix = json.loads(check(VPN_NOTE, "--format", "json").output)["fix"]
    result = check(VPN_NOTE, "--fields", json.dumps(fix), "--format", "json")
    assert (result.exit_code, json.loads(result.output)["shown"]) == (0, VPN_WITHHELD)


def test_a_stores_own_rules_apply(check):
    assert check(VPN_NOTE, "--priority", "high").exit_code == 0
    Store("memstore.db", rules="strict").close()
    assert check(VPN_NOTE, "--priority", "high").exit_code == 1


@pytest.mark.parametrize("args", [["--db", "absent.db"], ["--priority", "soon"]])
def test_what_cannot_be_checked_exits_2(check, args):
    result = check(VPN_NOTE, *args)
    assert (result.exit_code, PASSWORD in result.output) == (2, False)
