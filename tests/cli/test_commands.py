import json
import ntpath
import os
import shlex
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest

from memstore import Store
from memstore.cli import COMMANDS, JOBS, main
from tests.cli import flags
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD


def test_a_refusal_says_what_was_found_the_rule_and_flags_that_work(run):
    output = run("add", VPN_NOTE, code=1)
    lines = dict(line.strip().split(": ", 1) for line in output.splitlines()[1:])
    assert output.startswith("refused (credential)\n")
    assert lines["found"].startswith("credential in text, characters 21-31")
    assert lines["rule"].startswith("sensitive-needs-authority: ")
    assert PASSWORD not in output
    by_flags = run("add", VPN_NOTE, *shlex.split(lines["fix"]), "--format", "json")
    by_fields = run("add", VPN_NOTE, "--fields", lines["fields"], "--format", "json")
    assert (by_flags["outcome"], by_fields["duplicate"]) == ("admitted", True)


def test_a_memorys_life(run, location):
    def on_store(*args, **options):
        return run("--db", str(location), *args, "--format", "json", **options)

    assert on_store("init", "--mode", "repair")["mode"] == "repair"
    assert on_store("add", "-", "--id", "a", stdin=VPN_NOTE + "\r\n")["outcome"] == "repaired"
    found = on_store("recall", "vpn password")
    assert (found["action"], found["hits"][0]["text"]) == ("verify_first", VPN_WITHHELD)
    on_store("update", "a", "--text", f"Office. {VPN_WITHHELD}", "--expected-version", "1")
    assert on_store("reveal", "a")["text"] == f"Office. {VPN_NOTE}"
    on_store("rollback", "a", "1")
    assert on_store("get", "a")["text"] == VPN_WITHHELD
    assert [version["version"] for version in on_store("history", "a")["versions"]] == [1, 2, 3]
    assert (
        on_store("find", PASSWORD)["memories"] == on_store("list", "--class", "credential")["memories"] != []
    )
    assert on_store("forget", "a") == {"count": 1, "complete": True, "requests": 0, "grants": 0, "left": []}
    assert on_store("log", "--limit", "1")["entries"][0]["event"] == "forget"
    assert on_store("stats")["revealed"]["total"] == 1
    assert on_store("verify", "--head", on_store("verify")["head"])["ok"]


def test_the_store_is_the_flag_then_the_environment_then_the_default(run, tmp_path, monkeypatch):
    run("init")
    monkeypatch.setenv("MEMSTORE_DB", "environment.db")
    run("init")
    run("init", "--db", "flag.db")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["environment.db", "flag.db", "memstore.db"]


def test_configure_reports_what_it_quarantines(run):
    run("init", "--mode", "off")
    run("add", VPN_NOTE)
    assert "`configure`" in run("init", "--mode", "enforce", code=2)
    assert (
        run("configure", "--mode", "enforce", "--rules", "strict", "--format", "json", code=1)["quarantined"]
        == 1
    )
    assert "packs: default, strict" in run("configure")
    assert "sensitive-needs-restriction" in run("rules", "list")
    assert "scanned 1, changed 0" in run("rescan")


def test_languages_are_set_shown_and_taken_back(run):
    assert "unknown language 'xx'" in run("init", "--languages", "de,xx", code=2)
    assert "languages: de, fr, pt" in run("init", "--languages", "pt, de", "--languages", "fr")
    assert "other languages" in run("init", "--languages", "de", code=2)
    assert run("configure", "--languages", "en", "--format", "json")["languages"] == []


def test_rules_test_fails_on_a_wrong_example(run, tmp_path):
    assert run("rules", "test", "strict", "--format", "json")["failures"] == []
    (tmp_path / "rule.yaml").write_text(
        "{id: never, message: m, require: false, examples: {pass: [{text: a}], fail: [{text: b}]}}"
    )
    assert "never: example pass 1" in run("rules", "test", "rule.yaml", code=1)


@pytest.fixture
def queue(run):
    run("init", "--mode", "quarantine")
    for memory_id in "abcde":
        run("add", VPN_NOTE, "--id", memory_id, code=1)


def states():
    with Store("memstore.db") as store:
        return {memory.id: memory.text for memory in store.list()}, [held.id for held in store.held()]


def test_review_by_script(run, queue):
    assert [held["id"] for held in run("review", "list", "--format", "json")["held"]] == list("abcde")
    run("review", "--db", "memstore.db", "approve", "a")
    run("review", "approve", "b", "--text", "Ask the help desk.")
    run("review", "approve", "c", "--source", "chat", code=1)
    run("review", "reject", "d")
    run("waive", "e", "credential", "--reason", "a sample")
    assert states() == ({"a": VPN_WITHHELD, "b": "Ask the help desk.", "e": VPN_NOTE}, ["c"])


def test_review_by_hand(run, queue):
    answers = ["a", "e", "The wifi password is Otter-42-Brick.", "e", "Ask the help desk.", "s", "r"]
    output = run("review", stdin="\n".join(answers) + "\n")
    assert PASSWORD not in output
    assert states() == ({"a": VPN_WITHHELD, "b": "Ask the help desk."}, ["c", "e"])


def test_keys_backups_and_compaction(run, monkeypatch):
    run("add", VPN_NOTE, "--id", "a", "--verification-required")
    run("keygen", "key")
    assert "a key file" in run("keygen", "key", code=2)
    run("rotate-key", "key")
    assert "encrypted" in run("get", "a", code=2)
    monkeypatch.setenv("MEMSTORE_KEY_FILE", "key")
    run("backup", "backup.db")
    run("forget", "--all", "--namespace", "default")
    run("compact")
    run("restore", "backup.db", "--db", "new.db")
    assert VPN_NOTE in run("reveal", "a", "--db", "new.db")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["recall", "x", "--db", "absent.db"], "absent.db: no store here"),
        (["get", "absent"], "no memory has that id"),
        (["add", "x", "--metadata", "{"], "--metadata:1: not valid JSON: Expecting property name"),
        (["add", "x", "--metadata", "[" * 100_000], "--metadata: not valid JSON: it is nested too deeply"),
        (["add", "x", "--fields", '{"govern": {}}'], "did you mean `governs`"),
        (["add", "x", "--priority", PASSWORD], "`priority` must be one of"),
        (["add", *VPN_NOTE.split()], "put quotes around"),
        (["add", f"--{PASSWORD}"], "put `--` before"),
        (["add", ""], "`text` must not be empty"),
        (["update", "a", "--fields", '{"id": "b"}'], "`id` cannot be changed"),
        (["recall", "x" * 10_001], "limit of 10,000 characters"),
        (["backup", "."], "is a folder"),
        (["backup", ""], "is a folder"),
        (["copy", "memstore.db", "/"], "is a folder"),
        (["list", "--status", "activ"], "`status` must be one of active, "),
        (["list", "--class", "credentail"], "class must be one of credential, "),
        (["forget"], "give one of"),
        (["forget", "--all"], "give one of"),
        (["configure", "--rules", "absent.yaml"], "absent.yaml: no such rule file"),
        ([VPN_NOTE], "no such command"),
        (["nonsense"], "No such command"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(run, args, message):
    run("init")
    output = run(*args, code=2)
    assert (output.count("\n"), message in output, PASSWORD in output) == (1, True, False), output
    assert states() == ({}, [])


@pytest.mark.parametrize(
    "args", [("recall", "note"), ("get", "a"), ("reveal", "a"), ("list",), ("history", "a")]
)
def test_a_memory_cannot_drive_the_terminal(run, args):
    run("add", "note \x1b[2J\x9b\u202e\naction: block [bold]", "--id", "a")
    output = run(*args)
    assert r"note \x1b[2J\x9b\u202e\naction: block [bold]" in output


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    assert "Usage:" in run(command, "--help")


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], "numpy sqlite3 pydantic"),
        *(
            ([command], "numpy pydantic jsonschema_rs yaml rich memstore.detect")
            for command in ("list", "log", "stats")
        ),
        *(([command], "numpy memstore.detect.classifier") for command in ("requests", "compact")),
        (["recall", "x"], "pydantic jsonschema yaml rich memstore.detect"),
    ],
)
def test_a_command_imports_only_what_it_needs(run, args, unwanted):
    run("add", "x")
    command = [sys.executable, "-X", "importtime", "-m", "memstore", *args]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert {line.split("|")[-1].strip() for line in imports.splitlines()}.isdisjoint(unwanted.split())


@pytest.mark.parametrize(
    "command",
    [
        "add ''",
        "add x --agent a/b",
        "add x --agent bot --namespace a//b",
        "add x --sensitivity secrte",
        "add x --waive credential",
        "add x --waive credentail --reason sample",
        "admit notes.jsonl --namespace a//b",
        "admit notes.jsonl --fail-on credentail",
        "admit notes.jsonl --mode off",
        "admit notes.jsonl absent.jsonl",
        "admit notes.jsonl -o absent/report.txt",
        "backup .",
        "init --rules absent.yaml",
        "mcp --agent a/b",
        "mcp --agent bot --clearance credentail",
        "mcp --agent bot --namespace a//b",
        "mcp --transport http --port 0 --agent bot --token-file notes.jsonl",
        "mcp --transport http --port 0 --agents notes.jsonl",
        "restore notes.jsonl",
    ],
)
def test_a_bad_argument_creates_no_store(run, tmp_path, command):
    (notes := tmp_path / "notes.jsonl").write_text('{"text": "Likes tea."}\n')
    assert run(*shlex.split(command), code=2).count("\n") == 1
    assert list(tmp_path.iterdir()) == [notes]


def test_a_port_that_is_taken_creates_no_store(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMSTORE_MCP_TOKEN", os.urandom(32).hex())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "cannot listen" in run("mcp", "--transport", "http", "--agent", "bot", "--port", port, code=2)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_during_an_import_is_one_line_and_keeps_what_was_stored(run, tmp_path):
    # A test run in the background inherits an ignored SIGINT.
    program = "import signal, memstore.cli as c; signal.signal(2, signal.default_int_handler); c.main()"
    with subprocess.Popen(
        [sys.executable, "-c", program, "admit", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        # Once the pipe has taken all of this, the first batches are stored and the import waits for more.
        child.stdin.writelines(json.dumps({"text": f"Note {n}. {'Tea. ' * 20}"}) + "\n" for n in range(5000))
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 2
        assert child.stderr.read() == "error: interrupted; what was already stored is kept\n"
    checked = run("verify", "--format", "json")
    assert (checked["ok"], checked["memories"] > 0) == (True, True)


@pytest.mark.parametrize("text", ["pa$$w0rd%%7", "reports/*", "$HOME", "~"])
def test_windows_arguments_are_not_expanded(run, tmp_path, monkeypatch, text):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/a").touch()
    run("init", "--mode", "off")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(click.utils, "os", SimpleNamespace(**{**vars(os), "path": ntpath}))
    monkeypatch.setattr(sys, "argv", ["memstore", "add", text, "--id", "a"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert states() == ({"a": text}, [])


def test_the_help_groups_the_commands_by_job(run):
    sections = [section.splitlines() for section in run("--help").split("\n\n")[-len(JOBS) :]]
    shown = {title: [line.split()[0] for line in lines if line[2] != " "] for title, *lines in sections}
    assert shown == {f"{job}:": list(commands) for job, commands in JOBS.items()}


def test_the_reference_of_flags_is_current():
    assert flags.PAGE.read_text(encoding="utf-8") == flags.render(), "run `python -m tests.cli.flags`"
