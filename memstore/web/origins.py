"""The screens for what runs have read from outside: each origin with what it caused, and undoing that."""

from typing import Any

from starlette.responses import Response

from memstore.web.rendering import count
from memstore.web.visit import PAGE_SIZE, Context, Visit


def listing(visit: Visit) -> Context | Response:
    under, after = visit.params.get("under"), visit.params.get("after")
    found = visit.store.origins(namespace=visit.namespace, under=under, after=after, limit=PAGE_SIZE)
    return visit.by_cursor(found, found.cursor)


def _cause(visit: Visit) -> dict[str, Any]:
    return {
        "run": visit.params.get("run"),
        "origin": visit.params.get("origin"),
        "namespace": visit.namespace,
    }


def caused(visit: Visit) -> Context | Response:
    """The memories that came of one origin or run, and what undoing it would do."""
    preview = visit.store.undo(**_cause(visit), dry_run=True)
    page = visit.viewer.list(**_cause(visit), limit=PAGE_SIZE, cursor=visit.params.get("after"))
    return visit.by_cursor(page.items, page.cursor, preview=preview)


def undo(visit: Visit) -> None:
    with visit.with_reason():
        undone = visit.store.undo(**_cause(visit))
    if undone.taken_back:
        visit.notify("done", f"Took back {count(len(undone.taken_back), 'memory')}. Nothing was erased.")
    else:
        visit.notify("warning", "There was nothing to take back, so no memory changed.")
