"""Each coding agent's files, in their real places and layouts."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memstore.sources.archives import zstd
from tests.audit.support import (
    PASSWORD,
    PERSONAL,
    SECRET,
    admit,
    audit,
    database,
    exported,
    jsonl,
    memstore,
    snapshot,
    token,
    write,
)

PROMPT = "What do the notes say?"


def made(name):
    path = Path(__file__).with_name("made_by_agents") / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


# The records that are spelt out here follow each tool's source, or descriptions of its files.
CLAUDE_HISTORY = [{"display": PROMPT, "pastedContents": {"1": {"type": "text", "content": "Tea"}}}]
OPENCLAW = [json.loads(row["event_json"]) for _, row in made("openclaw.rows") if "event_json" in row]
CURSOR = [
    {
        "role": "user",
        "message": {"content": [{"type": "text", "text": f"<user_query>\n{PROMPT}\n</user_query>"}]},
    },
    {"role": "assistant", "message": {"content": [{"type": "tool_use", "input": {"command": "ls"}}]}},
    {"type": "turn_ended", "status": "success"},
]
CURSOR_ROWS = [
    [table, {"key": key, "value": json.dumps(value)}]
    for table, key, value in [
        ("ItemTable", "aiService.prompts", [{"text": PROMPT, "commandType": 4}]),
        ("cursorDiskKV", "composerData:c", {"name": "Notes", "blobEncryptionKey": token()[4:] + "Zm9vYmE="}),
        ("cursorDiskKV", "bubbleId:c:1", {"type": 1, "bubbleId": "1", "text": PROMPT}),
        (
            "cursorDiskKV",
            "bubbleId:c:2",
            {"type": 2, "bubbleId": "2", "text": "Tea", "thinking": {"text": "Hm"}},
        ),
        (
            "cursorDiskKV",
            "bubbleId:c:3",
            {"type": 2, "bubbleId": "3", "toolFormerData": {"result": '{"out":"a"}'}},
        ),
        (
            "cursorDiskKV",
            "agentKv:blob:0a",
            {"role": "tool", "content": [{"type": "tool-result", "result": "a"}]},
        ),
    ]
]
BEAD = {
    "id": "app-1a2",
    "title": "Fix the login page",
    "description": "It is slow.",
    "design": "Cache it.",
    "acceptance_criteria": "It loads at once.",
    "notes": "Ask about the cache.",
    "status": "closed",
    "priority": 0,
    "issue_type": "bug",
    "owner": "ines.roth@mailhaven.net",
    "created_at": "2026-01-11T10:33:47.827185-08:00",
    "close_reason": "Merged",
    "labels": ["web"],
    "dependencies": [{"depends_on_id": "app-9", "type": "blocks", "created_by": "ines.roth@mailhaven.net"}],
    "comments": [{"id": 1, "author": "ines.roth@mailhaven.net", "text": "Done soon."}],
}
BEADS = [BEAD, {"_type": "memory", "key": "tea", "value": "Tea is at four."}]
IMAGE = {
    "content_type": "image_asset_pointer",
    "asset_pointer": "file-1",
    "metadata": {"dalle": {"prompt": "A cup"}},
}
CHATGPT = [
    {
        "title": "Notes",
        "mapping": {"m": {"id": "m", "message": {"author": {"role": role}, "content": content}}},
    }
    for role, content in [
        ("user", {"content_type": "text", "parts": [PROMPT]}),
        ("tool", {"content_type": "multimodal_text", "parts": [IMAGE]}),
        (
            "assistant",
            {"content_type": "thoughts", "thoughts": [{"summary": "Tea", "content": "Look first."}]},
        ),
        ("assistant", {"content_type": "code", "language": "python", "text": "print(1)"}),
        ("user", {"content_type": "user_editable_context", "user_profile": "Likes tea."}),
    ]
]


def as_array(path, records):
    return write(path, "[" + ",\n".join(map(json.dumps, records)) + "]")


def as_session(path, records):
    header, *messages = map(json.dumps, records)
    return write(path, header[:-1] + ', "messages": [\n' + ",\n".join(messages) + "]}")


def as_zstd(path, records):
    return write(path, zstd.compress(jsonl(path, records).read_bytes()))


def as_tables(path, records):
    tables = {}
    for table, row in records:
        tables.setdefault(f"{table} ({', '.join(row)})", []).append(list(row.values()))
    return database(path, tables)


# The place, how it is written, its records, and how many memories they hold.
FILES = {
    ".claude/projects/-app/s.jsonl": (jsonl, made("claude-code"), 1),
    ".claude/history.jsonl": (jsonl, CLAUDE_HISTORY, 1),
    ".codex/sessions/2027/01/01/rollout-a.jsonl": (jsonl, made("codex"), 1),
    ".codex/archived_sessions/rollout-a.jsonl.zst": (as_zstd, made("codex"), 1),
    ".codex/history.jsonl": (jsonl, [{"session_id": "s", "ts": 1798775958, "text": PROMPT}], 1),
    ".codex/thread_history_1.sqlite": (as_tables, made("codex.rows"), 0),
    ".codex/memories_1.sqlite": (
        as_tables,
        [["stage1_outputs", {"raw_memory": "Tea", "rollout_summary": "a"}]],
        1,
    ),
    ".openclaw/agents/main/agent/openclaw-agent.sqlite": (as_tables, made("openclaw.rows"), 1),
    ".openclaw/agents/main/sessions/s.jsonl": (jsonl, OPENCLAW, 1),
    ".openclaw/agents/main/sessions/s.jsonl.deleted.2027-01-01T04-00-41.697Z.zst": (as_zstd, OPENCLAW, 1),
    ".copilot/session-state/s/events.jsonl": (jsonl, made("copilot"), 1),
    ".copilot/session-store.db": (as_tables, made("copilot.rows"), 0),
    ".cursor/projects/app/agent-transcripts/s/s.jsonl": (jsonl, CURSOR, 1),
    "Cursor/User/globalStorage/state.vscdb": (as_tables, CURSOR_ROWS, 1),
    ".gemini/tmp/app/chats/session-a.jsonl": (jsonl, made("gemini"), 1),
    ".gemini/tmp/app/chats/session-a.json": (as_session, made("gemini"), 1),
    ".gemini/tmp/app/logs.json": (as_array, [{"sessionId": "s", "type": "user", "message": PROMPT}], 1),
    ".beads/issues.jsonl": (jsonl, BEADS, 2),
    "export/conversations.json": (as_array, CHATGPT, 3),
}


@pytest.fixture
def project(tmp_path):
    """In a code project, a file has to earn being read."""
    return write(tmp_path / "app/package.json", "{}").parent


def with_each_string_extended(value, more):
    """A copy for each string, also those of JSON that is held in a string."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: copy} for copy in with_each_string_extended(inner, more))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from (
                [*value[:at], copy, *value[at + 1 :]] for copy in with_each_string_extended(inner, more)
            )
    elif isinstance(value, str) and value.startswith(("{", "[")):
        yield from map(json.dumps, with_each_string_extended(json.loads(value), more))
    elif isinstance(value, str):
        yield f"{value}\n{more}"


def places_of(run, sensitivity="credential"):
    found = [finding for finding in run.findings if sensitivity in finding["classes"]]
    return [spot for finding in found for spot in (finding, *finding["also"])]


@pytest.mark.parametrize("name", FILES)
def test_with_nothing_planted_it_is_read_and_clean(name, project):
    build, records, memories = FILES[name]
    build(project / name, records)
    before = snapshot(project)
    for source in (project, project / name):
        run = audit(source)
        assert (run.code, run.findings, run.report["files"]["memory"]) == (0, [], 1)
        assert run.report["summary"]["scanned"] == memories
    assert snapshot(project) == before


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][0] is not as_tables])
def test_a_password_in_any_string_is_found_at_its_line(name, project):
    build, records, _ = FILES[name]
    planted = [copy for record in records for copy in with_each_string_extended(record, SECRET)]
    planted += [{"type": "of a later release", "new": {"field": [SECRET]}}]
    build(project / name, records + planted)
    lines = {spot["line"] for spot in places_of(audit(project))}
    assert lines == set(range(len(records) + 1, len(records) + len(planted) + 1))


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][0] is as_tables])
def test_a_password_in_any_cell_is_found_at_its_row(name, project):
    planted = [[t, copy] for t, row in FILES[name][1] for copy in with_each_string_extended(row, SECRET)]
    as_tables(project / name, planted)
    tables = [table for table, _ in planted]
    rows = {f"table {table}, row {n + 1}" for table in tables for n in range(tables.count(table))}
    assert {spot["location"] for spot in places_of(audit(project))} == rows


@pytest.mark.parametrize(
    "records", [*map(made, ["claude-code", "codex", "copilot", "gemini"]), OPENCLAW, CURSOR]
)
def test_a_transcript_is_known_anywhere_and_only_what_was_typed_is_imported(records, project, tmp_path):
    path = jsonl(project / "saved.jsonl", records)
    assert audit(project).counts == {"scanned": 1, "admitted": 1}
    assert admit(path, "--db", tmp_path / "new.db").code == 0
    assert [memory["text"] for memory in exported(tmp_path / "new.db")] == [PROMPT]


def said(text, role="assistant"):
    return {
        "parentUuid": None,
        "type": role,
        "message": {"role": role, "content": [{"type": "text", "text": text}]},
    }


@pytest.mark.parametrize(
    "event",
    [
        said("The Wi-Fi password is sunflower"),
        said("Пароль: Zima2024!"),
        said("- name: DB_PASSWORD\n  value: Winter2024"),
        said(json.dumps({"command": 'export DB_PASSWORD="hunter2"'})),
        said(f"<command-name>/deploy</command-name>\n<command-args>{SECRET}</command-args>", "user"),
        {"type": "queue-operation", "operation": "enqueue", "content": SECRET},
        {"display": "a", "pastedContents": {"1": {"content": SECRET}}},
        {"display": "p", "pastedContents": {"1": {"content": token()}}},
    ],
)
def test_a_lone_line_with_a_labelled_password_is_a_finding(event, tmp_path):
    run = audit(jsonl(tmp_path / "s.jsonl", [event]))
    assert (run.code, [spot["line"] for spot in places_of(run)]) == (1, [1])


@pytest.mark.parametrize(
    "wording",
    ["The database password is {}", "DB_PASSWORD={}", '{{"password": "{}"}}', "postgres://app:{}@db/a"],
)
def test_a_password_may_look_like_a_name_a_sample_or_a_call(wording, tmp_path):
    passwords = ["blue_otter", "Sommer.Regen", "mockingbird77", "Fakenham#19", "Test@2025!x", "k9(Lm[2x]Qp"]
    run = audit(jsonl(tmp_path / "s.jsonl", [said(wording.format(one)) for one in passwords]))
    assert sorted(spot["line"] for spot in places_of(run)) == [1, 2, 3, 4, 5, 6]


def test_a_sample_is_passed_over_only_where_code_assigns_it(tmp_path):
    texts = ['login(password="test1234")', "The staging password is test1234", "DB_PASSWORD=test5678"]
    assert {spot["line"] for spot in places_of(audit(jsonl(tmp_path / "s.jsonl", map(said, texts))))} == {
        2,
        3,
    }


def test_a_cell_of_json_in_hex_is_searched(tmp_path):
    cell = json.dumps({"role": "tool", "content": SECRET}).encode().hex()
    run = audit(database(tmp_path / "state.vscdb", {"cursorDiskKV (key, value)": [["agentKv:blob:a", cell]]}))
    assert run.places == [("exposed", "table cursorDiskKV, row 1")]


@pytest.mark.parametrize("name", [".codex/sessions/a.jsonl.xz", ".claude/history.jsonl.br", "CLAUDE.md.gpg"])
def test_a_known_file_that_was_packed_or_encrypted_is_not_clean(name, project):
    write(project / name, bytes(range(256)))
    assert audit(project).code == 2


@pytest.mark.parametrize("name", ["projects/-app/s/tool-results/a.bin", "file-history/s/0a@v1"])
def test_binary_output_of_a_tool_is_searched_and_fails_nothing(name, project):
    write(project / ".claude" / name, bytes(range(256)))
    assert audit(project).code == 0
    write(project / ".claude" / name, bytes(range(256)) + SECRET.encode())
    assert audit(project).code == 1


@pytest.mark.parametrize(
    "name", [".claude.json", ".claude/projects/-app/sessions-index.json", ".beads/backup/events.jsonl"]
)
def test_what_an_agent_copies_out_of_its_records(name, project):
    jsonl(project / name, [{"entries": [{"firstPrompt": SECRET}]}])
    assert audit(project).places == [("exposed", "line 1")]


def test_code_samples_and_ids_in_a_transcript_are_no_finding(tmp_path):
    texts = [
        'password = request.form["password"]\napi_key = String(config.apiKey)',
        'client = Client(password="fake-pw-123", api_key="ollama-local")',
        "| suite | result | time |\n| a | PASS | 3,301ms |\n| b | PASS | 2,626ms |",
        "workspace_key: ddab2e15ccf1f5d2bf9fd6a2fd1a5a51c37f3fcbdb2c49ced1d6a1be7ddfcc18",
        '{"LockToken": "485458c9-1830-4234-af31-ec4d52ced1b3"}',
        "arn:aws:secretsmanager:us-west-2:123456789012:secret:billing-ntSlp6",
        "var inputs={month:!0,number:!0,password:!0,range:!0}",
        "if ((0, fs_1.existsSync)(credentialsPath)) {}",
        "Author: Ines Roth <ines.roth@mailhaven.net>",
    ]
    run = audit(jsonl(tmp_path / "s.jsonl", map(said, texts)))
    assert (run.code, run.findings) == (0, [])


@pytest.mark.parametrize(
    "name",
    [
        "workspace/USER.md",
        "workspace/TOOLS.md",
        ".openclaw/workspace/BOOT.md",
        ".copilot/session-state/s/plan.md",
        ".claude/projects/-app/s/tool-results/a.txt",
        ".claude/paste-cache/a.txt",
        ".claude/plans/a.md",
        ".claude/projects/-app/s/session-memory/summary.md",
        ".codex/log/codex-tui.log",
        "CLAUDE.md.bak",
        ".claude/file-history/s/0a@v1",
        ".claude/shell-snapshots/snapshot-bash-1.sh",
        ".gemini/tmp/app/shell_history",
        ".cursor/projects/app/agent-transcripts/s.txt",
    ],
)
def test_notes_and_saved_output(name, project):
    for path in (name, "docs/tools.md"):
        write(project / path, f"Tea is at four.\n\n{SECRET}\n")
    assert [(f["source"], f["line"]) for f in audit(project).findings] == [(str(project / name), 3)]


def test_an_agents_folder_is_known_when_it_is_a_repository(tmp_path):
    for name in (".git/HEAD", "package.json"):
        write(tmp_path / ".claude" / name, "{}")
    path = write(tmp_path / ".claude/debug/a.txt", SECRET)
    assert [audit(source).code for source in (tmp_path, tmp_path / ".claude", path)] == [1, 1, 1]


def test_compressed_and_binary_cells(tmp_path):
    event = json.dumps({"type": "message", "message": {"role": "user", "content": SECRET}}).encode()
    archive = json.dumps({"command": f'DB_PASSWORD="{PASSWORD}"'}).encode() + b"\n{}\n"
    cells = [zstd.compress(event), zstd.compress(archive), b"\n\x02\0\0\x12'" + SECRET.encode() + b"\x18\x01"]
    cells += [zstd.compress(event)[:-5], zstd.compress(bytes(17 << 20))]
    run = audit(database(tmp_path / "a.db", {"transcript_events (event_zstd)": [[cell] for cell in cells]}))
    assert {spot["location"][-1] for spot in places_of(run)} >= {"1", "2", "3"}
    assert [place[-1] for outcome, place in run.places if outcome == "unreadable"] == ["4", "5"]


def test_a_database_that_its_agent_has_open_is_read_whole_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.vscdb", isolation_level=None)) as owner:
        owner.execute("PRAGMA journal_mode = WAL")
        owner.execute("CREATE TABLE cursorDiskKV (key, value)")
        # Codex and OpenClaw have such indexes, which older SQLite rejects in a schema that it does not trust.
        owner.execute("CREATE INDEX by_type ON cursorDiskKV (json_extract(value, '$.type'))")
        owner.execute("INSERT INTO cursorDiskKV VALUES ('a', ?)", [json.dumps({"text": SECRET})])
        before = snapshot(tmp_path)
        assert PASSWORD.encode() not in before[tmp_path / "state.vscdb"]
        assert audit(tmp_path).places == [("exposed", "table cursorDiskKV, row 1")]
        assert snapshot(tmp_path) == before
        owner.execute("DELETE FROM cursorDiskKV")


@pytest.mark.parametrize("name", ["issues.jsonl", "backup/issues.jsonl"])
def test_every_field_of_an_issue_is_judged_for_every_class(name, project):
    planted = list(with_each_string_extended(BEAD, PERSONAL))
    jsonl(project / ".beads" / name, [BEAD, *planted])
    assert {spot["line"] for spot in places_of(audit(project), "pii")} == set(range(2, len(planted) + 2))


def test_an_issue_is_imported_as_one_memory(tmp_path):
    assert admit(jsonl(tmp_path / "export.jsonl", [BEAD]), "--db", tmp_path / "new.db").code == 0
    (memory,) = exported(tmp_path / "new.db")
    assert memory["text"].split("\n\n")[::3] == ["Fix the login page", "It loads at once.", "Done soon."]
    assert (memory["id"], memory["created_at"][:13]) == ("app-1a2", "2026-01-11T18")
    assert (memory["metadata"]["status"], memory["metadata"]["priority"]) == ("closed", 0)


@pytest.mark.parametrize("name", FILES)
def test_redact_rewrites_only_the_value_or_leaves_the_file_and_says_so(name, project, tmp_path):
    build, records, _ = FILES[name]
    last = records[-1]
    planted = (
        [last[0], last[1] | {next(iter(last[1])): SECRET}] if build is as_tables else last | {"x": SECRET}
    )
    before = build(path := project / name, [*records, planted]).read_bytes()
    result = memstore("redact", project, "--db", tmp_path / "new.db", "--yes")
    assert PASSWORD not in result.output
    if build in (as_tables, as_zstd):
        assert path.read_bytes() == before and "are rewritten" in result.output
    else:
        start, end = before.split(PASSWORD.encode())
        assert path.read_bytes().removeprefix(start).removesuffix(end).startswith(b"memref_")
        assert len(path.read_bytes()) == len(start + end) + len("memref_") + 16
        assert audit(project).code == 0
