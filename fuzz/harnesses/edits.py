"""Markers handed back to `update`: no value is lost, shown, or moved to another line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from fuzz.inputs import MEMORIES, SECRETS, decoded, encoded
from memstore import AdmissionRefused, Store
from memstore.model.classes import MARKER, SENSITIVE_CLASSES
from memstore.values.matcher import Matcher

_FREE_FIELDS = ("text", "retrieval_terms", "source", "metadata")


@cache
def _agent() -> tuple[Store, Any]:
    store = Store(":memory:", mode="repair")
    return store, store.agent("bot", namespace="default")


def seeds() -> Iterator[bytes]:
    store, _ = _agent()
    for memory in MEMORIES[1:7]:
        key = store.add(**memory).id
        shown = _free(store.get(key))
        store.forget(key)
        for by_agent in (False, True):
            changes = {**shown, "text": "\n".join(["New first line", *shown["text"].split("\n")[::-1]])}
            yield encoded({"stored": memory, "changes": changes, "by_agent": by_agent})


def run(data: bytes) -> None:
    if not (case := decoded(data, stored=dict, changes=dict)):
        return
    store, agent = _agent()
    editor = agent if case.get("by_agent") else store
    (decision,) = editor.add_many([{**case["stored"], "id": "note", "namespace": "default"}])
    if decision.outcome == "refused":
        return
    changes = {name: value for name, value in case["changes"].items() if name in _FREE_FIELDS}
    try:
        _check_edit(store, editor, changes)
    finally:
        store.forget("note")


def _free(memory: Any) -> dict[str, Any]:
    return {name: getattr(memory, name) for name in _FREE_FIELDS}


def _check_edit(store: Store, editor: Any, changes: dict[str, Any]) -> None:
    real, shown = _free(store.reveal("note")), _free(store.get("note"))
    hidden = [s for s in SECRETS if s in json.dumps(real) and not Matcher([s]).find(str((shown, changes)))]

    if _markers_in(str(shown["metadata"].get("password"))) and real["metadata"]["password"] in hidden:
        cleared = store.agent("cleared", namespace="default", clearance=["pii"]).get("note")
        assert real["metadata"]["password"] not in cleared.text, "one class's clearance shows another's value"

    editor.update("note", **shown)
    assert _free(store.reveal("note")) == real, "writing back what was read changed the memory"

    try:
        said = repr(editor.update("note", **changes))
    except AdmissionRefused as refusal:
        said = repr(refusal.decision)
        assert "check-failed" not in said
        assert _free(store.reveal("note")) == real, "a refused edit changed the memory"
    else:
        after = _free(store.reveal("note"))
        # One that was stored as plain text stands for itself.
        assert _markers_in(json.dumps(after)) <= _markers_in(json.dumps(real)), "a marker replaced its value"
        _check_values_kept(real["text"], shown["text"], changes.get("text"), after)
    said += str([version.to_dict() for version in store.history("note")])
    with suppress(LookupError):
        said += str(editor.get("note").to_dict())
    assert not any(secret in said for secret in hidden), "an edit showed a value"


def _markers_in(text: str) -> int:
    return sum(name in SENSITIVE_CLASSES for name in MARKER.findall(text))


def _check_values_kept(real: str, shown: str, edited: str | None, after: dict[str, Any]) -> None:
    if edited is None:
        assert after["text"] == real
        return
    # An edit may put text between two markers that touch, and so split what stood behind them.
    kept = {found[0] for found in MARKER.finditer(edited)}
    if all(found[0] in kept for found in MARKER.finditer(shown)) and "][" not in shown:
        behind_markers = [secret for secret in SECRETS if secret in real and secret not in shown]
        whole = [secret for secret in behind_markers if not any(secret[:n] in shown for n in (3, 4))]
        lost = [secret for secret in whole if secret not in after["text"] and secret[-3:] not in shown]
        assert not lost, "a value was lost"
    lines = [text.split("\n") for text in (real, shown, edited, after["text"])]
    real_lines, shown_lines, edited_lines, after_lines = lines
    if len(real_lines) == len(shown_lines) and len(edited_lines) == len(after_lines):
        for line, result in zip(edited_lines, after_lines, strict=True):
            if shown_lines.count(line) == edited_lines.count(line) == 1:
                assert result == real_lines[shown_lines.index(line)], "a value moved to another line"
