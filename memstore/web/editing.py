"""One memory's screen, and the forms on it that change the memory."""

import json
import re
from collections.abc import Callable
from typing import Any, get_args

from starlette.responses import Response

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.model.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.fields import ActionName, Priority, Status, StoredMemory
from memstore.store.results import Erasure
from memstore.web.rendering import as_json, sentence
from memstore.web.visit import PAGE_SIZE, Visit

_CHOICES = {
    "status": get_args(Status),
    "priority": get_args(Priority),
    "allowed_action_hint": get_args(ActionName),
}
_FLAGS = ("verification_required", "pinned")
_OBJECTS = ("governs", "metadata")
_STALE = "The memory has changed since this page was opened, so nothing was done."


def _named(visit: Visit) -> tuple[str, str]:
    """The id and namespace of the screen's memory."""
    if "id" not in visit.params:
        raise MemoryNotFound("that link names no memory")
    return visit.params["id"], visit.namespace


def _stamp(memory: StoredMemory) -> str:
    """Tells whether a form is stale. A memory that was forgotten and added again has the same version."""
    return f"{memory.version}@{memory.updated_at.timestamp()}"


def _as_shown(visit: Visit) -> StoredMemory:
    """The memory, if it is still as the form showed it."""
    memory_id, namespace = _named(visit)
    memory = visit.viewer.get(memory_id, namespace=namespace)
    if _stamp(memory) != visit.field("stamp"):
        raise VersionConflict("it has changed since it was shown")
    return memory


def memory_page(
    visit: Visit, status: int = 200, *, revealed: StoredMemory | None = None, **editing: Any
) -> Response:
    memory_id, namespace = _named(visit)
    *earlier, _ = visit.viewer.history(memory_id, namespace=namespace)
    memory = visit.viewer.get(memory_id, namespace=namespace)
    older = [one for one in reversed(earlier) if one.version < (visit.number("below") or memory.version)]
    # With the gate off nothing is withheld, so the edit form is shown only after a logged reveal.
    may_edit = visit.mode is not Mode.OFF or revealed is not None
    return visit.page(
        "memory.html",
        status,
        memory=memory,
        revealed=revealed,
        stamp=_stamp(memory),
        older=older[:PAGE_SIZE],
        has_more=len(older) > PAGE_SIZE,
        choices=_CHOICES,
        **{"draft": _draft(memory) if may_edit else None, "fix": None, **editing},
    )


def show(visit: Visit) -> Response:
    memory_id, namespace = _named(visit)
    return memory_page(visit, revealed=visit.store.reveal(memory_id, namespace=namespace))


def _draft(memory: StoredMemory) -> dict[str, str]:
    """The fields as the edit form holds them."""
    return {
        "text": memory.text,
        **{name: getattr(memory, name) for name in _CHOICES},
        **{name: "on" if getattr(memory, name) else "" for name in _FLAGS},
        **{name: as_json(value, 2) if (value := getattr(memory, name)) else "" for name in _OBJECTS},
    }


def _as_typed(text: str) -> str:
    """A browser sends a text box's line ends as CRLF, and cannot send a NUL."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def _value(name: str, typed: str) -> Any:
    if name not in _OBJECTS:
        return bool(typed) if name in _FLAGS else typed
    try:
        return json.loads(typed) if typed.strip() else None
    except (ValueError, RecursionError) as error:
        line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInput(f"`{name}` is not valid JSON{line}") from None


def edit(visit: Visit) -> Response:
    """Only the fields that were changed are sent, so the others stay exactly as they are stored."""
    typed = {name: _as_typed(visit.field(name)) for name in ("text", *_CHOICES, *_FLAGS, *_OBJECTS)}
    try:
        memory = _as_shown(visit)
        before = _draft(memory)
        changes = {name: _value(name, new) for name, new in typed.items() if new != _as_typed(before[name])}
        if not changes:
            visit.notify("warning", "You changed nothing, so nothing was saved.")
            return visit.redirect()
        decision = _save(visit, memory, changes)
    except VersionConflict:
        problem = (
            f"{_STALE} It is shown above as it is now. Your edit is kept here, and saving would replace that."
        )
        return memory_page(visit, 409, draft=typed, problem=problem)
    except AdmissionRefused as refusal:
        grounds = "; ".join(violation.message for violation in refusal.decision.violations)
        return memory_page(visit, 422, draft=typed, problem=f"not saved: {grounds}", fix=refusal.decision.fix)
    except InvalidInput as error:
        return memory_page(visit, 400, draft=typed, problem=f"not saved: {error}")
    _report(visit, "Approved with your edits." if memory.held else "Saved.", decision)
    return visit.redirect()


def _save(visit: Visit, memory: StoredMemory, changes: dict[str, Any]) -> Decision:
    write = visit.store.approve if memory.held else visit.store.update
    target: dict[str, Any] = {"namespace": memory.namespace, "expected_version": memory.version}
    with visit.with_reason():
        try:
            return write(memory.id, **target, **changes)
        except AdmissionRefused as refusal:
            if not (visit.field("with_fix") and refusal.decision.fix):
                raise
            return write(memory.id, **target, **{**changes, **refusal.decision.fix})


def _report(visit: Visit, done: str, decision: Decision) -> None:
    if decision.outcome is Outcome.QUARANTINED:
        visit.notify("warning", f"{done} The gate has held it, so it is out of recall until it is approved.")
    else:
        visit.notify("done", done + " The gate added its fix." * (decision.outcome is Outcome.REPAIRED))
    for warning in decision.warnings:
        visit.notify("warning", warning.message)


def _change(visit: Visit, done: str, write: Callable[[StoredMemory], Decision]) -> Response:
    try:
        _report(visit, done, write(_as_shown(visit)))
    except VersionConflict:
        visit.notify("warning", _STALE)
    except (AdmissionRefused, InvalidInput) as error:
        visit.notify("error", f"Nothing was done: {error}")
    return visit.redirect()


def restore(visit: Visit) -> Response:
    version = visit.number("version") or 0
    return _change(
        visit,
        f"Version {version} is back.",
        lambda memory: visit.store.rollback(memory.id, version, namespace=memory.namespace),
    )


def waive(visit: Visit) -> Response:
    return _change(
        visit,
        "Called it a false alarm.",
        lambda memory: visit.store.waive(
            memory.id,
            visit.field("class"),
            reason=visit.field("reason"),
            namespace=memory.namespace,
            expected_version=memory.version,
        ),
    )


def forget(visit: Visit) -> Response:
    memory_id, namespace = _named(visit)
    try:
        _as_shown(visit)
        with visit.with_reason():
            report_erasure(visit, "Forgot the memory.", visit.store.forget(memory_id, namespace=namespace))
    except VersionConflict:
        visit.notify("warning", _STALE)
        return visit.redirect()
    except MemoryNotFound:
        visit.notify("warning", "That memory was already gone, so nothing was done.")
    return visit.redirect(visit.link("/memories", namespace=namespace))


def report_erasure(visit: Visit, done: str, erasure: Erasure) -> None:
    if erasure.complete:
        visit.notify("done", done)
    else:
        visit.notify("warning", f"{done} The erasure is not complete.")
    for place in erasure.left:
        visit.notify(
            "warning", f"Left: {' '.join(filter(None, (place.kind, place.id)))}. {sentence(place.why)}"
        )
