"""--fail-on, baselines and the pre-commit hook."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.audit.support import (
    OLD_PASSWORD,
    OLD_SECRET,
    ORDINARY,
    PASSWORD,
    PERSONAL,
    SECRET,
    audit,
    jsonl,
    memstore,
    write,
)

KEYED = {"MEMSTORE_BASELINE_KEY": "0123456789abcdef-for-tests"}


def test_fail_on_decides_the_exit_and_hides_nothing(tmp_path):
    path = jsonl(tmp_path / "a", [PERSONAL])
    lenient = audit(path, "--fail-on", "credential,export")
    assert (lenient.code, len(lenient.findings)) == (0, 1)
    assert audit(path, "--fail-on", "credential, PII").code == 1
    assert audit(write(tmp_path / "b.json", "{cut"), "--fail-on", "export").code == 2
    misspelt = memstore("admit", "--dry-run", path, "--fail-on", "credentail")
    assert (misspelt.exit_code, "credential" in misspelt.stderr) == (2, True)


@pytest.mark.parametrize("env", [{}, KEYED])
def test_only_new_findings_fail_after_lines_and_checkouts_move(env, tmp_path):
    baseline = tmp_path / "baseline.json"
    jsonl(tmp_path / "one/notes/a.jsonl", [SECRET, *ORDINARY, PERSONAL])
    assert audit(tmp_path / "one", "--write-baseline", baseline, env=env).code == 0

    moved = shutil.copytree(tmp_path / "one", tmp_path / "two")
    jsonl(moved / "notes/a.jsonl", [PERSONAL, *ORDINARY, SECRET])
    run = audit(moved, "--baseline", baseline, env=env)
    assert (run.code, run.findings, run.report["baselined"]) == (0, [], 2)

    jsonl(moved / "notes/a.jsonl", [OLD_SECRET, PERSONAL, SECRET, SECRET])
    run = audit(moved, "--baseline", baseline, env=env)
    assert (run.code, run.places) == (1, [("refused", "line 1"), ("refused", "line 4")])


def test_in_a_repository_a_file_and_its_folder_share_a_baseline(tmp_path):
    (tmp_path / ".git").mkdir()
    path = write(tmp_path / "sub/CLAUDE.md", SECRET)
    audit(tmp_path, "--write-baseline", tmp_path / "baseline.json")
    assert audit(path, "--baseline", tmp_path / "baseline.json").code == 0


@pytest.mark.parametrize(
    "record",
    [
        lambda value: {"text": f"The router password is {value}"},
        lambda value: {"text": f"The password is {value} and I repeat {value}"},
        lambda value: {
            "text": f"Use {value.replace('-', '').rstrip('0123456789')}",
            "sensitivity": "credential",
        },
        lambda value: {"text": f"{PERSONAL} Also {value}"},
    ],
)
def test_a_fingerprint_cannot_confirm_a_guess(record, tmp_path):
    def fingerprint(value, **options):
        return audit(jsonl(tmp_path / "a", [record(value)]), **options).findings[0]["fingerprint"]

    assert fingerprint(PASSWORD) == fingerprint(OLD_PASSWORD)
    assert fingerprint(PASSWORD, env=KEYED) != fingerprint(OLD_PASSWORD, env=KEYED)


def test_a_baseline_never_hides_unreadable_data_and_must_be_the_right_one(tmp_path):
    path, baseline = write(tmp_path / "a.json", "{cut"), tmp_path / "baseline.json"
    assert audit(path, "--write-baseline", baseline, env=KEYED).code == 2
    assert audit(path, "--baseline", baseline, env=KEYED).code == 2
    fine = jsonl(tmp_path / "b", ORDINARY)
    for wrong in (baseline, path, tmp_path / "absent"):
        assert memstore("admit", "--dry-run", fine, "--baseline", wrong).exit_code == 2


def test_the_pre_commit_hook(tmp_path, monkeypatch):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_bytes())
    names = ["CLAUDE.md", "a/AGENTS.md", ".cursor/rules/a.mdc", "memories/a", "memory/a.md", "a/memory.jsonl"]
    others = ["README.md", "memory/store.py", "src/memory.py"]
    assert [name for name in names + others if re.search(hook["files"], name)] == names
    monkeypatch.chdir(tmp_path)
    command = shlex.split(hook["entry"])[1:]
    assert memstore(*command, write(Path("MEMORY.md"), "# Empty so far\n")).exit_code == 0
    assert memstore(*command, "MEMORY.md", write(Path("CLAUDE.md"), SECRET)).exit_code == 1
