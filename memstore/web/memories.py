"""The screens for memories: browse them, preview an agent's recall, change one, and erase a namespace."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast, get_args

from starlette.responses import Response

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.model.actions import STATUSES
from memstore.model.classes import PII_CLEARANCES
from memstore.model.errors import (
    AdmissionRefused,
    ConfigurationError,
    InvalidInput,
    MemoryNotFound,
    UnknownNamespace,
    VersionConflict,
)
from memstore.model.fields import ActionName, Priority, Status, StoredMemory
from memstore.model.namespaces import check_namespace
from memstore.store.results import Erasure
from memstore.web.rendering import as_json, count, sentence
from memstore.web.visit import PAGE_SIZE, Visit

# How many of the best matches the other filters are applied to.
_DEEPEST = 200
_HITS = ("5", "10", "20")


def browse(visit: Visit) -> Response:
    words, status, writer, sensitivity = map(visit.params.get, ("words", "status", "writer", "class"))
    cursor, is_cut = None, False
    if words:
        depth = _DEEPEST if status or writer or sensitivity else PAGE_SIZE + 1
        hits = visit.viewer.recall(words, depth, namespace=visit.namespace).hits
        found = [
            hit.memory
            for hit in hits
            if status in (None, hit.memory.status)
            and writer in (None, hit.memory.writer)
            and sensitivity in (None, *hit.classes)
        ]
        found, is_cut = found[:PAGE_SIZE], len(found) > PAGE_SIZE or len(hits) == depth
    else:
        page = visit.viewer.list(
            namespace=visit.namespace,
            status=cast(Status | None, status),
            writer=writer,
            sensitivity=sensitivity,
            limit=PAGE_SIZE,
            cursor=visit.params.get("after"),
        )
        found, cursor = page.items, page.cursor
    return visit.page("memories.html", memories=found, cursor=cursor, is_cut=is_cut, statuses=STATUSES)


def recall(visit: Visit, status: int = 200, **outcome: Any) -> Response:
    options = {"clearances": [*visit.viewer.classes(), *PII_CLEARANCES], "sizes": _HITS}
    return visit.page("recall.html", status, **{"found": None, **options, **outcome})


def preview(visit: Visit) -> Response:
    try:
        agent = visit.store.agent(
            visit.field("agent").strip(),
            namespace=visit.field("namespace").strip() or None,
            clearance=list(map(str, visit.form.getlist("clearance"))),
        )
        found = visit.viewer.recall_as(agent, visit.field("words"), min(visit.number("hits") or 5, PAGE_SIZE))
    except (InvalidInput, ConfigurationError) as error:
        return recall(visit, 400, problem=str(error))
    return recall(visit, agent=agent, found=found)


def confirm_erasure(
    visit: Visit, status: int = 200, problem: str | None = None, similar: str = ""
) -> Response:
    """Show what erasing a namespace, with all that is below it, would take."""
    if "namespace" not in visit.params:
        return visit.page("erase.html", namespace=None)
    namespace = check_namespace(visit.namespace)
    # A handle on the namespace counts just that tree.
    tree = visit.store.agent("review", namespace=namespace)
    return visit.page(
        "erase.html",
        status,
        namespace=namespace,
        stored=len(tree),
        below=[name for name in tree.namespaces() if name != namespace],
        waiting=visit.store.waiting(namespace=namespace),
        problem=problem,
        similar=similar,
    )


def erase(visit: Visit) -> Response:
    namespace = check_namespace(visit.namespace)
    if visit.field("typed").strip() != namespace.strip():
        return confirm_erasure(visit, 400, "that is not the namespace's name, so nothing was erased")
    try:
        with visit.with_reason():
            erasure = visit.store.forget_namespace(namespace, force=bool(visit.field("force")))
    except UnknownNamespace as unknown:
        return confirm_erasure(
            visit, 400, "there is no such namespace, so nothing was erased", unknown.similar
        )
    counts = (
        count(erasure.count, "memory"),
        count(erasure.requests, "request"),
        count(erasure.grants, "grant"),
    )
    _report_erasure(visit, "Erased {}: {}, {} and {}.".format(namespace, *counts), erasure)
    return visit.redirect("/erase")


# One memory's screen, and the forms on it
_CHOICES = {
    "status": get_args(Status),
    "priority": get_args(Priority),
    "allowed_action_hint": get_args(ActionName),
}
_FLAGS = ("verification_required", "pinned")
_OBJECTS = ("governs", "metadata")
_STALE = "The memory has changed since this page was opened, so nothing was done."


def _named(visit: Visit) -> dict[str, Any]:
    """The screen's memory, as the store's verbs name one."""
    if "id" not in visit.params:
        raise MemoryNotFound("that link names no memory")
    return {"id": visit.params["id"], "namespace": visit.namespace}


def _stamp(memory: StoredMemory) -> str:
    """Tells whether a form is stale. A memory that was forgotten and added again has the same version."""
    return f"{memory.version}@{memory.updated_at.timestamp()}"


def _as_shown(visit: Visit) -> StoredMemory:
    """The memory, if it is still as the form showed it."""
    memory = visit.viewer.get(**_named(visit))
    if _stamp(memory) != visit.field("stamp"):
        raise VersionConflict("it has changed since it was shown")
    return memory


def memory_page(
    visit: Visit, status: int = 200, *, revealed: StoredMemory | None = None, **editing: Any
) -> Response:
    *earlier, _ = visit.viewer.history(**_named(visit))
    memory = visit.viewer.get(**_named(visit))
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
    return memory_page(visit, revealed=visit.store.reveal(**_named(visit)))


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


@contextmanager
def _changing(visit: Visit) -> Iterator[None]:
    """A stale form or a refusal becomes a notice."""
    try:
        yield
    except VersionConflict:
        visit.notify("warning", _STALE)
    except (AdmissionRefused, InvalidInput) as error:
        visit.notify("error", f"Nothing was done: {error}")


def restore(visit: Visit) -> None:
    version = visit.number("version") or 0
    with _changing(visit):
        _as_shown(visit)
        _report(visit, f"Version {version} is back.", visit.store.rollback(version=version, **_named(visit)))


def waive(visit: Visit) -> None:
    with _changing(visit):
        memory = _as_shown(visit)
        which: dict[str, Any] = {"namespace": memory.namespace, "expected_version": memory.version}
        decision = visit.store.waive(memory.id, visit.field("class"), reason=visit.field("reason"), **which)
        _report(visit, "Called it a false alarm.", decision)


def forget(visit: Visit) -> Response:
    which, next_screen = _named(visit), visit.link("/memories", namespace=visit.namespace)
    try:
        _as_shown(visit)
        with visit.with_reason():
            _report_erasure(visit, "Forgot the memory.", visit.store.forget(**which))
    except VersionConflict:
        visit.notify("warning", _STALE)
        return visit.redirect()
    except MemoryNotFound:
        visit.notify("warning", "That memory was already gone, so nothing was done.")
    return visit.redirect(next_screen)


def _report_erasure(visit: Visit, done: str, erasure: Erasure) -> None:
    if erasure.complete:
        visit.notify("done", done)
    else:
        visit.notify("warning", f"{done} The erasure is not complete.")
    for place in erasure.left:
        what = " ".join(filter(None, (place.kind, place.id)))
        visit.notify("warning", f"Left: {what}. {sentence(place.why)}")
