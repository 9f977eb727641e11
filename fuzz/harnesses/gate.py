"""A memory through `Gate.check`, and its text through the normaliser, the detectors and `Gate.withhold`."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from fuzz.inputs import MEMORIES, SECRETS, decoded, encoded
from memstore import Gate
from memstore.detect.finding import Extent
from memstore.values.normalise import Normalised

_gate = cache(Gate)


def seeds() -> Iterator[bytes]:
    yield from map(encoded, MEMORIES)
    yield b"Plain text, and the root password is hunter2!x"


def run(data: bytes) -> None:
    memory = decoded(data) or {"text": data.decode(errors="replace")}
    _check_decision(memory)
    if isinstance(text := memory.get("text"), str):
        _check_normal_form(text)


def _check_decision(memory: dict[str, Any]) -> None:
    decision = _gate().check(memory)
    said = json.dumps(decision.to_dict(), ensure_ascii=False) + repr(decision) + decision.summary()
    said.encode()
    # The gate turns a crash of its own detectors into a refusal, which must not hide it here.
    assert all(violation.rule != "check-failed" for violation in decision.violations), said
    if decision.fix:
        assert _gate().check({**memory, **decision.fix}).outcome == "admitted", "the fix does not get it in"
    if not isinstance(text := memory.get("text"), str):
        return
    shown = _gate().withhold(text)
    assert shown != "[text withheld]" or shown == text, "a detector raised"
    found = [
        text[slice(*f.span)] for f in decision.findings if f.field == "text" and f.extent == Extent.VALUE
    ]
    for secret in set(SECRETS).intersection(found):
        assert secret not in said, "a value is in the decision"
        assert secret not in shown, "a value is in the withheld text"


def _check_normal_form(text: str) -> None:
    view = Normalised(text)
    assert len(view.cased) == len(view.lower)
    view.lower.encode()
    places = [view.original(at, at + 1) for at in range(len(view.cased))]
    assert all(0 <= start < end <= len(text) for start, end in places), "a span leaves the text"
    assert places == sorted(places), "spans are out of order"
