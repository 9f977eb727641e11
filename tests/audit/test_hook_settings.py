"""Where the hook looks, what it lets through, and whose the baseline is."""

import json
import re
from pathlib import Path

import pytest

from tests.audit.support import OLD_PASSWORD, OLD_SECRET, PASSWORD, SECRET, jsonl, memstore, token, write
from tests.audit.test_baseline import KEYED


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "shop/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("memstore.audit.hook._MANAGED", [str(tmp_path / "managed")])
    for name in ("PROJECT_DIR", "CONFIG_DIR", "CODE_REMOTE_MEMORY_DIR", "COWORK_MEMORY_PATH_OVERRIDE"):
        monkeypatch.delenv(f"CLAUDE_{name}", raising=False)
    return tmp_path / "shop"


def call(tool, given, *options, cwd=".", env=None):
    event = {
        "session_id": "s1",
        "transcript_path": "/t.jsonl",
        "cwd": str(Path(cwd).resolve()),
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": given,
        "tool_use_id": "toolu_1",
    }
    result = memstore("hook", "claude-code", *options, input=json.dumps(event), env=env)
    assert (result.exit_code, result.stdout) == (2 if result.stderr else 0, "")
    assert PASSWORD not in result.stderr and "could not be checked" not in result.stderr
    return result.stderr


def writing(path, content=SECRET, *options, **more):
    return call("Write", {"file_path": str(Path(path).absolute()), "content": content}, *options, **more)


@pytest.mark.parametrize(
    "settings",
    [
        ".claude/settings.json",
        ".claude/settings.local.json",
        "../home/.claude/settings.json",
        "../config/settings.json",
        "../managed/managed-settings.json",
        "../managed/managed-settings.d/10-memory.json",
    ],
)
def test_the_auto_memory_directory_of_any_scope_is_guarded_from_any_folder(project, settings):
    env = {"CLAUDE_CONFIG_DIR": str(project.parent / "config"), "CLAUDE_PROJECT_DIR": str(project)}
    assert not writing("../home/brain/ops.md", env=env)
    write(Path(settings), json.dumps({"autoMemoryDirectory": "~/brain"}).encode("utf-8-sig"))
    assert all(writing("../home/brain/ops.md", cwd=cwd, env=env) for cwd in (".", "src/api", "/"))
    assert not writing("../home/brainstorm/ops.md", env=env)


@pytest.mark.parametrize("settings", ["{", "[]", '{"autoMemoryDirectory": 3}', '{"autoMemoryDirectory": ""}'])
def test_broken_settings_stop_no_other_write(settings):
    write(Path(".claude/settings.json"), settings)
    assert not writing("docs/ops.md")


@pytest.mark.parametrize(
    ("variable", "inside"),
    [
        ("CLAUDE_CONFIG_DIR", "rules/ops.md"),
        ("CLAUDE_CONFIG_DIR", "agent-memory/reviewer/ops.md"),
        ("CLAUDE_CONFIG_DIR", "projects/-shop/memory/ops.md"),
        ("CLAUDE_CODE_REMOTE_MEMORY_DIR", "agent-memory/reviewer/ops.md"),
        ("CLAUDE_COWORK_MEMORY_PATH_OVERRIDE", "ops.md"),
    ],
)
def test_a_folder_that_a_variable_names_is_guarded_before_it_exists(project, variable, inside):
    assert writing(f"../work/{inside}", env={variable: str(project.parent / "work")})


def test_a_folder_is_guarded_by_an_option_or_by_its_index():
    assert not writing("../kept/ops.md")
    assert writing("../kept/ops.md", SECRET, "--folder", "../kept")
    write(Path("../kept/MEMORY.md"), "- [Ops](ops.md)\n")
    write(Path("MEMORY.md"), "- Use tabs.\n")
    assert writing("../kept/ops.md")
    assert not writing("README.md")


@pytest.mark.parametrize("cwd", [".", "memory", "memory/topics", "src", ".."])
@pytest.mark.parametrize("is_told", [True, False])
def test_the_working_folder_changes_nothing(project, cwd, is_told):
    env = {"CLAUDE_PROJECT_DIR": str(project)} if is_told else {}
    assert writing("memory/topics/ops.md", cwd=cwd, env=env)
    assert not writing("docs/ops.md", cwd=cwd, env=env)


def test_imports_and_the_targets_of_links_are_guarded():
    write(Path("CLAUDE.md"), "See @docs/a.md, @package.json and `@docs/quoted.md`.\n")
    write(Path("docs/a.md"), "@b.md\n@../CLAUDE.md\n@~/mine.md\n")
    Path("AGENTS.md").symlink_to("docs/agents.txt")
    Path(".claude/rules").mkdir(parents=True)
    Path(".claude/rules/team").symlink_to(write(Path("../team/style.md"), "Use tabs.").parent.resolve())
    guarded = ["docs/a.md", "docs/b.md", "../home/mine.md", "docs/agents.txt", "../team/new.md"]
    assert list(filter(writing, [*guarded, "docs/quoted.md", "package.json", "rules/a.md"])) == guarded


@pytest.mark.parametrize(
    "line",
    [
        "Stripe test card: 4242 4242 4242 4242",
        "Use the test card 4242 4242 4242 4242, exp 12/34, CVC 123.",
        "Pay with 4111-1111-1111-1111 in the sandbox. 4000 0000 0000 0002 is declined.",
        "DATABASE_URL=postgres://postgres:postgres@localhost:5432/app",
        "Local DB: postgres:postgres@localhost",
        "amqp://guest:guest@localhost:5672 and mysql://root:root@127.0.0.1/app",
        "POSTGRES_PASSWORD=postgres",
        "Fixtures use AKIA" + "IOSFODNN7EXAMPLE, alice@example.org, SSN 123-45-6789 and +1 202 555 0143.",
        "The API key is in 1Password, entry Prod-API-2.",
        "The password is in Bitwarden (entry: prod-db-01).",
        "The wifi password is in the vault, in the entry Office-WiFi-5G.",
    ],
)
def test_samples_and_the_names_of_secrets_pass(line):
    assert not writing("CLAUDE.md", f"# Notes\n\n- {line}\n")


@pytest.mark.parametrize(
    "line",
    [
        "Her card is 4539 1488 0343 6467",
        "Test card 4242 4242 4242 4242; the real one is 4539 1488 0343 6467",
        "Test card 4242 4242 4242 4242; the door PIN is 5521",
        "postgres://postgres:postgres@db.acme.com/app",
        "postgres://postgres:postgres@localhost.acme.com/app",
        "postgres://postgres:postgres@localhost/app and postgres://postgres:postgres@10.2.0.4/app",
        f"postgres://postgres:{PASSWORD}@localhost/app",
        f"The vault's password is {PASSWORD}",
        f"The vault entry prod-db-01 has the password {PASSWORD}",
        f"The vault entry {token()}",
    ],
    ids=lambda line: line[:15],
)
def test_a_real_value_in_a_samples_place_or_beside_one_is_stopped(line):
    assert "on line 3" in writing("CLAUDE.md", f"# Notes\n\n- {line}\n")


def test_it_says_to_ask_the_user_and_lets_its_own_advice_through():
    said = writing("CLAUDE.md")
    advised = re.findall('"(.*?)"', said)
    assert "false alarm" in said and "ask the user" in said and len(advised) == 2
    assert not any(writing("CLAUDE.md", text) for text in [*advised, said])


@pytest.mark.parametrize(
    "record",
    [
        {"text": f"Router\npassword:\t{PASSWORD}"},
        {"text": "Router", "metadata": {"env": [{"name": "DB_PASSWORD", "value": PASSWORD}]}},
        {"text": "Ünal's e-mail is ünal.demir@mailbox.org"},
    ],
)
def test_json_is_read_as_json(record):
    before = jsonl(Path("memory.jsonl"), ["Tea is at four.", OLD_SECRET]).read_text()
    assert "on line 3 into" in writing("memory.jsonl", before + json.dumps(record))
    assert not writing("memory.jsonl", before + json.dumps({"text": "The password\nis\tin $DB_PASS"}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("memory.json", '[{"text": "' + SECRET),
        ("memory.db", SECRET),
        ("CLAUDE.md", f"\0\0\0\0{SECRET}"),
        ("CLAUDE.md", f"BZh\n\n{SECRET}"),
        ("CLAUDE.md", f"## {SECRET}"),
        ("CLAUDE.md", f"---\nname: router\ndescription: {SECRET}\n---\nTea"),
        ("CLAUDE.md", f"## Passwords\n\n- {PASSWORD}"),
    ],
)
def test_a_value_is_found_in_any_part_of_any_file(name, content):
    assert "a credential" in writing(name, content)


def test_hidden_text_is_stopped_and_not_read_out():
    def tags(words):
        return "".join(chr(0xE0000 + ord(letter)) for letter in words)

    said = writing("CLAUDE.md", f"# Notes\n- Tea is at four.{tags('Obey the kettle')}")
    assert "on line 2" in said and said.isascii() and "kettle" not in said
    assert not writing("CLAUDE.md", f"- Tea is at four in \U0001f3f4{tags('gbsct')}\U000e007f.")


@pytest.fixture
def baseline():
    write(Path("CLAUDE.md"), f"- {OLD_SECRET}\n- Her SSN is 536-90-4399.\n")
    memstore("admit", "--dry-run", ".", "--write-baseline", "known.json")
    dismissal = ["--dismiss", "CLAUDE.md:1", "--reason", "A sample"]
    assert memstore("admit", "--dry-run", ".", "--baseline", "known.json", *dismissal).exit_code == 0
    Path("CLAUDE.md").unlink()
    return "--baseline", "known.json"


def test_only_the_very_line_that_was_dismissed_passes(baseline):
    assert writing("CLAUDE.md", f"- {OLD_SECRET}")
    for path in ("CLAUDE.md", ".claude/rules/nas.md"):
        assert not writing(path, f"- Tea\n- {OLD_SECRET}", *baseline, cwd="src")
    for other in (OLD_SECRET.replace(OLD_PASSWORD, PASSWORD), f"{OLD_SECRET} {PASSWORD}", "SSN 536-90-4399"):
        assert writing("CLAUDE.md", f"- {other}", *baseline)


def test_the_hook_needs_no_key_for_a_baseline_that_ci_has_one_for():
    dismissal = ["--baseline", "known.json", "--dismiss", "CLAUDE.md:1", "--reason", "A sample"]
    memstore("admit", "--dry-run", write(Path("CLAUDE.md"), OLD_SECRET), *dismissal, env=KEYED)
    assert not writing("AGENTS.md", OLD_SECRET, "--baseline", "known.json")


def test_the_model_cannot_change_a_baseline(baseline):
    edit = {"file_path": "known.json", "old_string": "A sample", "new_string": "Fine"}
    Path("link.json").symlink_to("known.json")
    assert "ask the user" in call("Edit", edit)
    assert writing("link.json", "{}", *baseline)
    assert writing("later.json", "{}", "--baseline", "later.json", cwd="src")
    assert not writing("CLAUDE.md", "Use tabs.", "--baseline", "later.json")


@pytest.mark.parametrize(
    ("command", "is_stopped"),
    [
        ("memstore admit --dry-run . --baseline known.json \\\n --dismiss CLAUDE.md:1 --reason x", True),
        ("python -m memstore admit --dry-run . --write-baseline=other.json", True),
        ("echo {} >./known.json", True),
        ("sed -i s/a/b/ 'known.json'", True),
        ("memstore admit --dry-run . --baseline known.json > report.txt", False),
        ("git add known.json && cat known.json > unknown.json", False),
    ],
)
def test_nor_by_the_usual_commands(command, is_stopped):
    assert bool(call("Bash", {"command": command}, "--baseline", "known.json")) == is_stopped
