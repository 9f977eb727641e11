"""Erasing a tenant: a namespace, and all that is below it."""

from starlette.responses import Response

from memstore.errors import UnknownNamespace
from memstore.namespaces import check_namespace
from memstore.web.editing import report_erasure
from memstore.web.rendering import count
from memstore.web.visit import Visit


def confirm(visit: Visit, status: int = 200, problem: str | None = None, similar: str = "") -> Response:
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
        with visit.because():
            erasure = visit.store.forget_namespace(namespace, **force)
    except UnknownNamespace as unknown:
        return confirm(visit, 400, "there is no such namespace, so nothing was erased", unknown.similar)
    parts = (
        count(erasure.count, "memory"),
        count(erasure.requests, "request"),
        count(erasure.grants, "grant"),
    )
    report_erasure(visit, "Erased {}: {}, {} and {}.".format(namespace, *parts), erasure)
    return visit.go("/erase")
