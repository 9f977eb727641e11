"""Browsing and searching, one memory with its history, and what an agent would recall."""

from typing import Any, cast

from starlette.responses import Response

from memstore.actions import STATUSES
from memstore.classes import PII_CLEARANCES
from memstore.errors import ConfigurationError, InvalidInput
from memstore.fields import Status
from memstore.web.editing import memory_page, named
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


def show(visit: Visit) -> Response:
    memory_id, namespace = named(visit)
    return memory_page(visit, revealed=visit.store.reveal(memory_id, namespace=namespace))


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
