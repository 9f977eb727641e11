"""The screens for memories: browse them, preview a recall, undo an origin, erase a tenant, and change one."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import SequenceMatcher
from statistics import mode
from typing import Any, get_args

from starlette.responses import Response

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.model import errors
from memstore.model.fields import ActionName, EditedFields, Priority, Status, StoredMemory
from memstore.store.results import Erasure
from memstore.web.rendering import as_json, count
from memstore.web.visit import PAGE_SIZE, Context, Visit, as_typed, tidied

_HISTORY_SIZE = 10


def browse(visit: Visit) -> Context | Response:
    filters: dict[str, Any] = {name: visit.params.get(name) for name in ("status", "writer")}
    filters |= {"namespace": visit.namespace, "sensitivity": visit.params.get("class")}
    if words := visit.params.get("words"):
        found = visit.viewer.search(words, (visit.number("page") or 1) * PAGE_SIZE + 1, **filters)
        items, pages = visit.numbered(found, PAGE_SIZE)
        return {"items": items, "pages": pages}
    page = visit.viewer.list(**filters, limit=PAGE_SIZE, cursor=visit.params.get("after"))
    return visit.by_cursor(page.items, page.cursor)


def recall(visit: Visit) -> Context:
    if not visit.form:
        return {"found": None}
    name, namespace = visit.field("agent").strip(), tidied(visit.field("namespace").strip()) or None
    reads = [tidied(other.strip()) for other in visit.field("reads").split(",") if other.strip()]
    agent = visit.store.agent(name, namespace=namespace, clearance=visit.fields("clearance"), reads=reads)
    hits = min(visit.number("hits") or 5, PAGE_SIZE)
    return {"agent": agent, "found": visit.viewer.recall_as(agent, visit.field("words"), hits)}


def origins(visit: Visit) -> Context | Response:
    under, after = visit.params.get("under"), visit.params.get("after")
    found = visit.store.origins(namespace=visit.namespace, under=under, after=after, limit=PAGE_SIZE)
    return visit.by_cursor(found, found.cursor)


def _cause(visit: Visit) -> dict[str, Any]:
    return {"namespace": visit.namespace} | {name: visit.params.get(name) for name in ("run", "origin")}


def caused(visit: Visit) -> Context | Response:
    """The memories that came of one origin or run, and what undoing it would do."""
    preview = visit.store.undo(**_cause(visit), dry_run=True)
    page = visit.viewer.list(**_cause(visit), limit=PAGE_SIZE, cursor=visit.params.get("after"))
    return visit.by_cursor(page.items, page.cursor, preview=preview)


def undo(visit: Visit) -> Response:
    planned = visit.store.undo(**_cause(visit), dry_run=True).taken_back
    if visit.session.fingerprint(planned) != visit.field("previewed"):
        return visit.again(409, problem="what it would take back has changed, so nothing was done")
    with visit.with_reason():
        undone = visit.store.undo(**_cause(visit))
    visit.notify("done", f"Took back {count(len(undone.taken_back), 'memory')}. Nothing was erased.")
    return visit.redirect()


def confirm_erasure(visit: Visit) -> Context:
    """Show what erasing a namespace, with all that is below it, would take and what it would leave."""
    if "namespace" not in visit.params:
        return {"erasure": None, "similar": None}
    try:
        erasure = visit.store.forget_namespace(visit.namespace, dry_run=True)
    except errors.UnknownNamespace as unknown:
        return {"status": 400, "erasure": None, "similar": unknown.similar}
    # A handle on the namespace lists just that tree.
    below = set(visit.store.agent("review", namespace=visit.namespace).namespaces()) - {visit.namespace}
    waiting = visit.store.waiting(namespace=visit.namespace)
    return {"erasure": erasure, "below": sorted(below), "waiting": waiting}


def erase(visit: Visit) -> Response:
    if tidied(visit.field("typed").strip()) != visit.namespace.strip():
        return visit.again(400, problem="that is not the namespace's name, so nothing was erased")
    with visit.with_reason():
        erasure = visit.store.forget_namespace(visit.namespace)
    counts = {"memory": erasure.count, "request": erasure.requests, "grant": erasure.grants}
    if any(counts.values()):
        taken = "{}, {} and {}".format(*(count(number, noun) for noun, number in counts.items()))
        visit.notify("done", f"Erased {visit.namespace}: {taken}.")
    else:
        visit.notify("warning", f"No memory, request or grant was erased in {visit.namespace}.")
    _report_what_is_left(visit, erasure)
    return visit.redirect("/erase")


def _report_what_is_left(visit: Visit, erasure: Erasure) -> None:
    if not erasure.complete:
        visit.notify("warning", "The erasure is not complete.")
    for place in erasure.left:
        name = f"{place.kind} {place.id} in {place.namespace}" if place.id else place.kind
        visit.notify("warning", f"Left: {name}, since {place.why}.")


# One memory's screen, and the form on it
_CHOICES = {
    "status": get_args(Status),
    "priority": get_args(Priority),
    "allowed_action_hint": get_args(ActionName),
}
_FLAGS = ("verification_required", "pinned")
_OBJECTS = ("governs", "metadata")
# What a version can differ in, beside its text.
_COMPARED = ("classes", *sorted(EditedFields.__optional_keys__ - {"text"}))
_STALE = "the memory has changed since this page was opened, so nothing was done. It is shown as it is now"


def _named(visit: Visit) -> dict[str, Any]:
    """The screen's memory, as the store's verbs name one."""
    if "id" not in visit.params:
        raise errors.MemoryNotFound("that link names no memory")
    return {"id": visit.params["id"], "namespace": visit.namespace}


def _stamp(memory: StoredMemory) -> str:
    """Tells whether a form is stale. A memory that was forgotten and added again has the same version."""
    return f"{memory.version}@{memory.updated_at.timestamp()}"


def _as_form(memory: StoredMemory) -> dict[str, str]:
    """The fields as the edit form holds them."""
    return {
        "text": memory.text,
        **{name: getattr(memory, name) for name in _CHOICES},
        **{name: "on" if getattr(memory, name) else "" for name in _FLAGS},
        **{name: as_json(value, 2) if (value := getattr(memory, name)) else "" for name in _OBJECTS},
    }


def _beside(visit: Visit, other_id: str | None) -> StoredMemory | None:
    """Another memory of the namespace that this one names, if it is still there."""
    with suppress(errors.MemoryNotFound):
        return visit.viewer.get(other_id, namespace=visit.namespace) if other_id else None
    return None


def memory_page(visit: Visit) -> Context:
    versions, memory = visit.viewer.history(**_named(visit)), visit.viewer.get(**_named(visit))
    history, pages = visit.numbered(list(zip(versions, [None, *versions], strict=False))[::-1], _HISTORY_SIZE)
    stored, touched = _as_form(memory), visit.touched()
    draft: dict[str, str] | None = stored | touched
    # With the gate off nothing is withheld, so the form has what is stored only after a logged reveal.
    if visit.mode is Mode.OFF and "revealed" not in visit.once:
        draft = {name: visit.field(name) for name in stored} if touched else None
    return {
        "memory": memory,
        "standing": visit.viewer.standing(**_named(visit)),
        "superseded": _beside(visit, memory.supersedes),
        "target": _beside(visit, memory.proposes and memory.proposes.id),
        "bar": visit.viewer.bar_to_endorsing(**_named(visit)),
        "proposals": visit.viewer.proposals(**_named(visit)),
        # An edit stays tied to the version that it began on, until its writer has been told of a newer one.
        "stamp": visit.field("stamp") if touched and "is_stale" not in visit.once else _stamp(memory),
        "stored": stored,
        "draft": draft,
        "choices": _CHOICES,
        "history": history,
        "pages": pages,
        "compared": _COMPARED,
        "entries": visit.viewer.entries_of(**_named(visit)) if len(versions) > 1 else {},
    }


def show(visit: Visit) -> Response:
    return visit.again(revealed=visit.store.reveal(**_named(visit))) if visit.field("show") else visit.again()


def _as_shown(change: Callable[[Visit, StoredMemory], Response | None]) -> Callable[[Visit], Response | None]:
    """A view that changes the screen's memory, if that is still as the form showed it."""

    def view(visit: Visit) -> Response | None:
        try:
            memory = visit.viewer.get(**_named(visit))
        except errors.MemoryNotFound:
            visit.notify("warning", "That memory was already gone, so nothing was done.")
            return visit.again()
        try:
            with suppress(errors.VersionConflict):
                if _stamp(memory) == visit.field("stamp"):
                    return change(visit, memory)
        except errors.AdmissionRefused as refusal:
            grounds = "; ".join(violation.message for violation in refusal.decision.violations)
            fix = refusal.decision.fix if visit.request.url.path == "/memory/edit" else None
            return visit.again(422, problem=f"not saved: {grounds}", fix=fix)
        except errors.InvalidInput as error:
            return visit.again(400, problem=f"not saved: {error}")
        return visit.again(409, problem=_STALE, is_stale=True)

    return view


def _exactly(memory: StoredMemory) -> dict[str, Any]:
    return {"namespace": memory.namespace, "expected_version": memory.version}


def _with_line_ends(typed: str, stored: str) -> str:
    """A browser loses the kind of each line end. A line gets its own back, and a new one the commonest."""
    parts, lines = re.split(r"(\r\n?|\n)", stored), typed.split("\n")
    old, old_ends = parts[::2], parts[1::2]
    ends = dict.fromkeys(range(len(lines)), mode(old_ends or ["\n"]))
    matcher = SequenceMatcher(None, list(map(as_typed, old)), lines)
    for change, start, stop, at, until in matcher.get_opcodes():
        ends.update(zip(range(at, until), old_ends[start:stop], strict=False))
        if change == "equal":
            lines[at:until] = old[start:stop]
    return "".join(line + ends[at] for at, line in enumerate(lines[:-1])) + lines[-1]


def _value(name: str, typed: str, memory: StoredMemory) -> Any:
    if name == "text":
        return _with_line_ends(typed, memory.text)
    if name not in _OBJECTS:
        return bool(typed) if name in _FLAGS else typed
    try:
        return json.loads(typed) if typed.strip() else None
    except (ValueError, RecursionError) as error:
        line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise errors.InvalidInput(f"`{name}` is not valid JSON{line}") from None


@_as_shown
def edit(visit: Visit, memory: StoredMemory) -> Response | None:
    """Only the fields that were touched are sent, so the others stay exactly as they are stored."""
    touched = visit.touched()
    changes = {name: _value(name, touched[name], memory) for name in _as_form(memory) if name in touched}
    if not changes:
        visit.notify("warning", "You changed nothing, so nothing was saved.")
        return visit.again()
    write = visit.store.approve if memory.held else visit.store.update
    with visit.with_reason():
        try:
            decision = write(memory.id, **_exactly(memory), **changes)
        except errors.AdmissionRefused as refusal:
            if not (visit.field("with_fix") and refusal.decision.fix):
                raise
            decision = write(memory.id, **_exactly(memory), **{**changes, **refusal.decision.fix})
    _report(visit, "Approved with your edits." if memory.held else "Saved.", decision)
    return None


def _report(visit: Visit, done: str, decision: Decision) -> None:
    if decision.outcome is Outcome.QUARANTINED:
        visit.notify("warning", f"{done} The gate has held it, so it is out of recall until it is approved.")
    else:
        visit.notify("done", done + " The gate added its fix." * (decision.outcome is Outcome.REPAIRED))
    for warning in decision.warnings:
        visit.notify("warning", f"The gate warns: {warning.message}.")


@_as_shown
def restore(visit: Visit, memory: StoredMemory) -> Response:
    version = visit.number("version") or 0
    _report(visit, f"Version {version} is back.", visit.store.rollback(version=version, **_named(visit)))
    return visit.again()


@_as_shown
def waive(visit: Visit, memory: StoredMemory) -> Response:
    sensitivity, reason = visit.field("class:waive"), visit.field("reason:waive")
    if sensitivity == "credential" and not visit.field("release"):
        raise errors.InvalidInput("to release a credential, also tick the box that says it opens nothing")
    decision = visit.store.waive(memory.id, sensitivity, reason=reason, **_exactly(memory))
    _report(visit, f"Called {sensitivity} a false alarm.", decision)
    return visit.again(without=("class:waive", "reason:waive", "release"))


@_as_shown
def endorse(visit: Visit, memory: StoredMemory) -> Response:
    with visit.with_reason("reason:endorse"):
        decision = visit.store.endorse(memory.id, **_exactly(memory))
    if memory.proposes and memory.proposes.change == "forget":
        visit.notify("done", f"Endorsed it, which erased {memory.proposes.id}.")
        return visit.redirect(visit.link("/memories", namespace=memory.namespace))
    _report(visit, "Endorsed it.", decision)
    if decision.id != memory.id:  # a proposed edit has become a version of its memory
        return visit.redirect(visit.relink(id=decision.id))
    return visit.again()


@_as_shown
def forget(visit: Visit, memory: StoredMemory) -> Response:
    with visit.with_reason("reason:forget"):
        erasure = visit.store.forget(**_named(visit))
    visit.notify("done", "Forgot the memory.")
    _report_what_is_left(visit, erasure)
    return visit.redirect(visit.link("/memories", namespace=memory.namespace))
