"""What changes a memory file: `redact`, which must lose nothing, and Claude Code's edits before the hook."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fuzz.inputs import MEMORIES, SECRETS, decoded, encoded, file_text, one_of, scratch_file
from memstore import InvalidInput, Store
from memstore.audit.redact import Finder, Plan, plan_for
from memstore.model.classes import VALUE_REF
from memstore.sources.discovery import find_sources
from memstore.sources.entries import ReadOptions
from tests.audit.support import memstore, token

_VPN, _NAS = SECRETS
_NAMES = ("MEMORY.md", "memory.txt", "memory.json", "memory.jsonl")
_CODECS = ("utf-8", "utf-8-sig", "utf-16")
_NOTES = f"# Café\r\n- The VPN password is {_VPN}\r\n- I tried {_VPN} too.\n\n## NAS password\n\n{_NAS}\n"


def seeds() -> Iterator[bytes]:
    """A file to redact, or with `event`, a file and a change to it."""
    nested = json.dumps({"pin": 4921, "note": f'café password: "{_NAS}"'})
    for number, (name, content) in enumerate(
        [
            ("MEMORY.md", _NOTES),
            ("memory.txt", f"Deploy with {token()}\nBob was diagnosed with diabetes.\n{MEMORIES[3]['text']}"),
            ("memory.json", {"memories": MEMORIES[3:5]}),
            ("memory.jsonl", {"lines": [MEMORIES[2], {"text": nested}]}),
            ("memory.json", f'[{{"text": "the password is \\u005a{_VPN[1:]}"}}, // password: {_NAS}\n]'),
        ]
    ):
        yield encoded({"name": name, "file": content, "codec": _CODECS[number % 3], "unsure": number == 1})
    edit = {"old_string": "too.", "new_string": "too. Her SSN is 536-90-4399.", "replace_all": False}
    for tool, given in (
        ("Write", {"content": f"The password is {_VPN}\n"}),
        ("Edit", edit),
        ("MultiEdit", {"edits": [{"old_string": "Café", "new_string": "Bar"}, edit]}),
    ):
        yield encoded({"file": _NOTES, "event": {"tool_name": tool, "tool_input": given}})


def run(data: bytes) -> None:
    if not (case := decoded(data)):
        return
    text = file_text(case.get("file", "")).encode(errors="replace").decode()
    if isinstance(case.get("event"), dict):
        _check_hook(text, case["event"])
        return
    codec = one_of(_CODECS, case.get("codec"))
    file = scratch_file(one_of(_NAMES, case.get("name")), text.encode(codec))
    try:
        _check_redaction(file, unsure=bool(case.get("unsure")))
    finally:
        _store().forget_namespace("default")


@cache
def _store() -> Store:
    return Store(":memory:")


def _plan(file: Path, unsure: bool) -> Plan:
    engine, options = _store()._engine, ReadOptions()
    (source,) = find_sources([str(file)], options)[0].sources
    finder = Finder(engine.judge(engine.configuration).inspector, unsure=unsure)
    try:
        return plan_for(source, finder, options) or Plan()
    except InvalidInput as error:
        if "reader failed" in str(error) or "detector" in str(error):
            raise
        return Plan()


def _check_redaction(file: Path, *, unsure: bool) -> None:
    plan = _plan(file, unsure)
    moved, refused = plan.carry_out(_store()._engine, "default")
    if not (plan.file and moved):
        return
    before, after = plan.file.text, file.read_bytes().decode(plan.file.codec)
    values = {ref: _store().resolve(ref) for _, ref in moved}

    def restored(text: str) -> str:
        return VALUE_REF.sub(lambda ref: values.get(ref[0], ref[0]), text)

    if "\\" not in before and not any(move.place.fragment.is_number for move, _ in moved):
        assert restored(after) == before, "the refs do not give the file back"
    if file.suffix in (".json", ".jsonl"):
        documents = [(before, after), *zip(before.split("\n"), after.split("\n"), strict=False)]
        for old, new in documents[: None if before.count("\n") == after.count("\n") else 1]:
            if isinstance(meant := _meant(old, str), list):
                assert _meant(new, restored) == meant, "the JSON means something else"
    in_the_open = [move.shown for move in plan.moves] + [memory.text for memory in _store().list()]
    for secret in set(SECRETS).intersection(values.values()):
        assert not any(secret in text for text in in_the_open), "a value that moved is shown"
        assert refused or secret not in after, "a value that moved is still in the file"
    assert refused or not _plan(file, unsure).moves, "a second run finds more"


def _meant(node: Any, restored: Callable[[str], str]) -> Any:
    """With JSON in strings unpacked, objects as their pairs, and numbers as their digits."""
    if isinstance(node, list | tuple):
        return [_meant(item, restored) for item in node]
    if isinstance(node, str) and node.lstrip().startswith(("{", "[")):
        try:
            as_written = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str)
            return _meant(json.loads(node, strict=False, object_pairs_hook=list, **as_written), restored)
        except (ValueError, RecursionError):
            pass
    return restored(node) if isinstance(node, str) else node


def _check_hook(text: str, event: dict[str, Any]) -> None:
    file = scratch_file("project/CLAUDE.md", text.encode())

    def objection(tool: Any, given: Any) -> str:
        # The input does not choose the path, which the hook would read.
        given = {**given, "file_path": file.name} if isinstance(given, dict) else given
        sent = {**event, "cwd": str(file.parent), "tool_name": tool, "tool_input": given}
        result = memstore("hook", "claude-code", input=json.dumps(sent))
        assert (result.exit_code, result.stdout) == (2 if result.stderr else 0, "")
        assert not any(secret in result.stderr for secret in SECRETS), "the hook repeats a value"
        return result.stderr

    said = objection(event.get("tool_name"), event.get("tool_input"))
    assert file.read_bytes() == text.encode()
    match event:
        case {"tool_name": "Write", "tool_input": {"content": str()}}:
            assert "could not be checked" not in said
            assert not objection("Write", {"content": text}), "the file as it stands is stopped"
        case {"tool_name": "Edit", "tool_input": {"old_string": str(old), "new_string": str(new)} as given}:
            if old and text.count(old) == 1 and "edits" not in given:
                written = objection("Write", {"content": text.replace(old, new)})
                assert said == written, "an edit and a write with the same result are judged differently"
