"""What an audit from a project's root reads, searches and passes over."""

import gzip
import io
import json
import pickle
import re
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from memstore.sources import paths
from memstore.sources.discovery import find_sources
from memstore.sources.entries import ReadOptions
from tests.audit.support import ORDINARY, SECRET, admit, audit, database, exported, jsonl, token, write

KEY = token()
SAID = f"Deploy with {KEY}"
MADE_BY_TOOLS = sorted(p for p in (Path(__file__).parent / "made_by_tools").iterdir() if "-" in p.name)


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "package.json", '{"name": "app"}')
    return tmp_path


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(name, text):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def found(root):
    run = audit(root)
    assert KEY not in json.dumps(run.report)
    assert (run.code, [finding["classes"] for finding in run.findings]) == (1, [["credential"]])
    return run


NOTES = [
    "memory-bank/techContext.md", ".clinerules/a.md", ".roo/rules-code/a.md", ".windsurf/rules/a.md",
    ".github/instructions/a.instructions.md", ".serena/memories/a.md", ".claude/agent-memory/reviewer/a.md",
]  # fmt: skip
MESSAGE = {"id": "m", "author": {"role": "user"}, "content": {"content_type": "text", "parts": [SAID]}}
CHATGPT = json.dumps([{"title": "Deploys", "mapping": {"r": {"message": None}, "m": {"message": MESSAGE}}}])
MEMORY = {
    **dict.fromkeys(NOTES, f"- {SAID}\n"),
    ".specstory/history/a.md": f"_**User**_\n\nHello\n\n---\n\n_**Assistant**_\n\n```\n{SAID}\n```\n",
    ".aider.chat.history.md": f"# aider chat started\n\n#### {SAID}\n\nDone.\n",
    "logs/claude.jsonl": lines(
        {"type": "summary", "summary": "Deploys", "leafUuid": "a"},
        {"type": "user", "parentUuid": None, "message": {"role": "user", "content": "Show the settings"}},
        {"type": "user", "message": {"role": "user", "content": [{"type": "tool_result", "content": SAID}]}},
    ),
    "logs/codex.jsonl": lines(
        {"type": "session_meta", "payload": {"id": "a"}},
        {"type": "response_item", "payload": {"role": "user", "content": [{"text": SAID}]}},
    ),
    "export.zip": zipped({"conversations.json": CHATGPT}),
    "old/memory.jsonl.gz": gzip.compress(lines({"text": SAID}, {"text": "Tea"}).encode()),
}
SEARCHED = {
    "docs/guide.md": SAID,
    ".env": f"GITHUB={KEY}\n",
    "settings.json": json.dumps({"a": {"b": f"one\n{KEY}"}}),
    "tests/data.jsonl": lines({"text": SAID}) + "{cut\n",
    "notes.zip": zipped({"a/b.txt": SAID}),
    "app.log.gz": gzip.compress(("filler\n" * 50_000 + SAID).encode()),
    "backup.tar.gz": tarred("notes.md", SAID),
    "state.pkl": pickle.dumps({"note": KEY}),
}


@pytest.mark.parametrize("name", [*MEMORY, *SEARCHED])
def test_a_token_is_found_from_the_root(name, project):
    write(project / name, (MEMORY | SEARCHED)[name])
    memory = int(name in MEMORY)
    assert found(project).report["files"] == {"memory": memory, "searched": 2 - memory, "skipped": 0}


@pytest.mark.parametrize("made", MADE_BY_TOOLS, ids=lambda path: path.stem)
def test_stores_that_the_tools_wrote(made, project):
    key_for = {"PLACEHOLDER".ljust(40, "_").encode(): KEY.encode()}
    text = made.read_text("utf-8")
    for placeholder, key in key_for.items():
        text = text.replace(placeholder.decode(), KEY).replace(placeholder.hex().upper(), key.hex())
    if made.suffix == ".json":
        write(project / "saved.json", text)
    else:
        # A dump cannot restore a full-text index, which only repeats its table.
        statements = [s for s in re.split(r"(?<=;)\n(?=[A-Z])(?!END)", text) if "_fts" not in s]
        with closing(sqlite3.connect(project / "saved.db")) as connection:
            connection.executescript("\n".join(s for s in statements if sqlite3.complete_statement(s)))
    run = found(project)
    assert run.counts == {"scanned": 3, "admitted": 2, "refused": 1}
    assert made.stem.startswith(run.report["sources"][0]["formats"][0])


@pytest.mark.parametrize(
    "tables",
    [
        {"settings (name, value)": [("deploy", KEY)]},
        {"checkpoints (thread_id, checkpoint_id, type, checkpoint, metadata)": [
            ("t", "c", "json", "{}", json.dumps({"note": KEY}).encode())
        ]},
    ],
)  # fmt: skip
def test_a_token_in_any_table_is_found(tables, project):
    database(project / "app.db", tables)
    found(project)


def test_harmless_files_neither_fail_nor_are_found(project):
    header = {"type": "_aim", "source": "mcp-knowledge-graph"}
    named = jsonl(project / ".aim/memory.jsonl", [header, {"id": 1, "text": None}, {}, ORDINARY[0]])
    for name, content in {
        ".eslintcache": '[{"text": "1"},"2"',
        "src/columns.ts": f"id, text, note\n1, 2, '{KEY}'\n",
        "src/memory/package.json": '{"name": "memory"}',
        "chart/values.yaml": "content: {{ .Values.a }\n",
        "memory-bank/diagram.png": bytes(range(256)),
        "docs/video.yaml": f"data: EAAA{KEY[4:]}==",
        "docs/sound.yaml": f"data: {KEY[4:]}-EAAA{KEY[4:]}_p4Q",
        "locales/en.json": json.dumps({"text": SECRET}),
        "docs/keys.md": f"Use ghp_{'1234567890' * 4}, or {SECRET}",
    }.items():
        write(project / name, content)
    for source in (project, named):
        run = audit(source)
        assert (run.code, run.counts) == (0, {"scanned": 1, "admitted": 1})


def test_a_project_with_no_memory_passes(project):
    assert audit(project).code == 0


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("memory.parquet", b"PAR1\x15\0\0", "Parquet"),
        ("memory.xlsx", zipped({"xl/workbook.xml": ""}), "xlsx"),
        ("memories.lance/data/a.lance", b"\0", "LanceDB"),
        ("a.zip", zipped({"a.txt": " " * (17 << 20)}), "past a limit"),
        ("a.txt.gz", gzip.compress((b" " * 1023 + b"\n") * (17 << 10)), "past a limit"),
        ("a.zip", zipped({"a.txt": "Tea"})[:-30], "damaged"),
        ("a.zip", zipped({"a.txt": "Tea"})[5:], "damaged"),
        ("a.zip", zipped({"é.txt": "Tea"}).replace("é".encode(), b"\xff\xff", 1), "damaged"),
        ("a.zip", zipped({"a.txt": "Tea"}, zipfile.ZIP_BZIP2).replace(b"BZh", b"BZx"), "damaged"),
    ],
    ids=["parquet", "xlsx", "lance", "zip", "gzip", "cut", "start lost", "bad name", "bad bzip2"],
)
def test_what_cannot_be_read_is_named(name, content, words, tmp_path):
    write(tmp_path / name, content)
    run = audit(tmp_path)
    assert run.code == 2 and words in run.findings[0]["message"]


def test_an_import_keeps_the_dead_dead(tmp_path):
    today = datetime.now(UTC).date()
    marks = [
        ({"deleted_at": "2025-01-02"}, "archived"),
        ({"isDeleted": 1}, "archived"),
        ({"invalid_at": "2025-01-02T00:00:00Z"}, "archived"),
        ({"metadata": {"superseded_by": "m0"}, "status": "active"}, "superseded"),
        ({"deleted_at": None, "is_deleted": "false", "superseded_by": ""}, "active"),
        ({"invalid_at": "2999-01-01"}, "active"),
        ({"expiration_date": today.isoformat()}, "active"),
    ]
    records = [{"id": f"m{n}", "text": f"Tea at {n}", **mark} for n, (mark, _) in enumerate(marks)]
    assert admit(jsonl(tmp_path / "a.jsonl", records), "--db", tmp_path / "new.db").code == 0
    memories = sorted(exported(tmp_path / "new.db"), key=lambda memory: memory["id"])
    assert [memory.get("status", "active") for memory in memories] == [status for _, status in marks]
    assert memories[-1]["expires_at"].startswith(f"{today + timedelta(days=1)}T00:00")


def test_the_hook_has_the_same_places_and_they_load_nothing_heavy():
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_bytes())
    assert hook["files"] == paths.hook_pattern()
    assert all(re.search(hook["files"], name) for name in NOTES)
    check = "import sys, memstore.sources.paths; assert not {'pydantic', 'memstore.detect'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_sources_can_be_sent_to_another_process(project):
    write(project / "a.zip", zipped({"CLAUDE.md": "Tea"}))
    (argument,) = find_sources([str(project)], ReadOptions())
    copies = pickle.loads(pickle.dumps(argument.sources))
    assert next(copies[0].entries()).fields["text"] == "Tea"
