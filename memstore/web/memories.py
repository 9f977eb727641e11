"""The screens for many memories: browse and search them, preview an agent's recall, and erase a namespace."""

from typing import Any, cast

from starlette.responses import Response

from memstore.model.actions import STATUSES
from memstore.model.classes import PII_CLEARANCES
from memstore.model.errors import ConfigurationError, InvalidInput, UnknownNamespace
from memstore.model.fields import Status
from memstore.model.namespaces import check_namespace
from memstore.web.editing import report_erasure
from memstore.web.rendering import count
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


def confirm(visit: Visit, status: int = 200, problem: str | None = None, similar: str = "") -> Response:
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
        return confirm(visit, 400, "that is not the namespace's name, so nothing was erased")
    force = {"force": True} if visit.field("force") else {}
    try:
        with visit.with_reason():
            erasure = visit.store.forget_namespace(namespace, **force)
    except UnknownNamespace as unknown:
        return confirm(visit, 400, "there is no such namespace, so nothing was erased", unknown.similar)
    parts = (
        count(erasure.count, "memory"),
        count(erasure.requests, "request"),
        count(erasure.grants, "grant"),
    )
    report_erasure(visit, "Erased {}: {}, {} and {}.".format(namespace, *parts), erasure)
    return visit.redirect("/erase")
