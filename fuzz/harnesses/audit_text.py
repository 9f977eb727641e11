"""`memstore admit --dry-run` on text: the sniffer, the readers, and the same file in gzip or zip."""

import gzip
import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from fuzz.auditing import MADE_BY_TOOLS, audit, in_a_project, sample_stores, zipped
from fuzz.inputs import SECRETS, decoded, encoded, file_text, one_of, scratch_file
from memstore.sources.archives import GZIP
from tests.audit.support import token

_NOTE = f"the password is {SECRETS[0]}"
_TEXTS = {
    "memory.md": "---\nname: a # b\nglobs: *.ts\ntags: [x]\n---\n"
    f"# Keys\n- {_NOTE}\n  more\n\n```sh\nA=1\n```\nT\n===\n1. b",
    "memory.yaml": f"# {_NOTE}\nbase: &a {{priority: 9, created_at: 2024-01-01}}\n"
    "memories:\n- <<: *a\n  text: |\n    x\n---\n- y",
    "memory.csv": "sep=;\nid;Text;tags;expires_at;metadata\n"
    f'1;"a ""b""\n{_NOTE}";a,b;1740823200;{{"k": 1}}\n2;c\n',
    "memory.json": f'```json\n[{{"text": "a", "text": "{_NOTE}"}}, // b\n{{"memory": 1e999}},]\n```',
    "memory.jsonl": '{"text": "a", "importance": 0.9, "ttl": 5, "governs": "x, y", "status": "old", '
    '"user_id": 7}\n{"te',
}
_SPECSTORY, _AIDER, _CLAUDE = (
    ".specstory/history/a.md",
    ".aider.chat.history.md",
    ".claude/projects/a/b.jsonl",
)
_NAMES = (*_TEXTS, "memory.txt", "memory", "data.json", "settings.env", _SPECSTORY, _AIDER, _CLAUDE)
_WAYS = ("named", "in a folder", "gzip", "zip", "in a project")


def seeds() -> Iterator[bytes]:
    """The file's own bytes, or its name, its content and the way that the audit meets it."""
    for data in sample_stores():
        if data.startswith(b'{"'):
            yield encoded(
                {"name": "memory.jsonl", "file": {"lines": list(map(json.loads, data.splitlines()))}}
            )
        elif data.startswith((b"{", b"[", b'"')):
            yield encoded({"name": "memory.json", "file": json.loads(data)})
        elif not data.startswith(b"SQLite"):
            yield data
    yield encoded({"name": "data.json", "file": [{"text": _NOTE, "user_id": 1}, {}], "way": "in a project"})
    yield from (text.encode("utf-16") for text in _TEXTS.values())
    for number, (name, content) in enumerate([*_TEXTS.items(), *_conversations()]):
        yield encoded({"name": name, "file": content, "way": _WAYS[number % len(_WAYS)]})


def _conversations() -> Iterator[tuple[str, Any]]:
    said, turn = f"Deploy with {token()}", {"role": "user", "content": [{"type": "text", "text": _NOTE}]}
    yield "settings.env", f"A=1\nKEY={token()}\n"
    yield _SPECSTORY, f"<!-- a -->\n_**User**_\n\n{_NOTE}\n\n---\n\n_**Assistant**_\n\n```\n{said}\n```\n"
    yield _AIDER, f"# aider chat started\n\n#### {_NOTE}\n\n{said}\n"
    claude = {"type": "user", "uuid": "u", "sessionId": "s", "timestamp": "2025-03-01T10:00:00Z"}
    codex, prompt = {"type": "response_item", "payload": turn}, {"display": said, "pastedContents": {}}
    yield _CLAUDE, {"lines": [{**claude, "message": turn}, codex, prompt]}
    message = {"id": "m", "author": {"role": "user"}, "create_time": 1.7e9, "content": {"parts": [_NOTE]}}
    yield (
        "data.json",
        [{"title": said, "id": "c", "mapping": {"r": {"message": None}, "m": {"message": message}}}],
    )
    parts = [{"text": _NOTE}, {"function_call": {"args": {"a": said}}}, {"inline_data": {"data": "AA"}}]
    event = {"id": "e", "author": "user", "timestamp": 1.7e9, "content": {"parts": parts}}
    yield "memory.json", {"appName": "a", "userId": "u", "id": "s", "state": {}, "events": [event]}
    for file in sorted(MADE_BY_TOOLS.glob("*.json")):
        yield "memory.json", json.loads(file.read_bytes())[:2]


def run(data: bytes) -> None:
    case = decoded(data) or {}
    if "file" in case:
        data = file_text(case["file"]).encode(errors="surrogatepass")
    name, way = one_of(_NAMES, case.get("name", data)), one_of(_WAYS, case.get("way", "named"))
    if way == "in a project":
        audit(*in_a_project(name, data))
        return
    # A folder for each name, so that the file is alone in it.
    file = scratch_file(f"audit-{_NAMES.index(name)}/{name}", data)
    folder = file.parents[len(PurePath(name).parts) - 1]
    report = audit(file, folder if way in ("in a folder", "zip") else None)
    if way == "zip":
        packed = scratch_file(f"{folder.name}.zip", zipped({name: data}))
    elif way == "gzip" and not data.startswith(GZIP):
        packed = scratch_file(f"packed/{name}.gz", gzip.compress(data))
    else:
        return
    assert _found(audit(packed)) == _found(report), "packing a file changed what is found in it"


def _found(report: dict[str, Any]) -> list[tuple[Any, ...]]:
    found = (finding for finding in report["findings"] if finding["classes"])
    return [(f["line"], f["column"], f["outcome"], f["classes"]) for f in found]
