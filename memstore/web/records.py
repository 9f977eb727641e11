"""The grants and the log."""

from starlette.responses import Response

from memstore.web.visit import PAGE_SIZE, Visit

_LOG_SIZE = 50


def grants(visit: Visit) -> Response:
    found = visit.store.grants(
        agent_id=visit.params.get("agent"), before=visit.params.get("before"), limit=PAGE_SIZE, withheld=True
    )
    return visit.page("grants.html", grants=found)


def revoke(visit: Visit) -> Response:
    with visit.because():
        visit.store.revoke(visit.field("grant"))
    visit.say("done", f"{visit.field('grant')} is revoked, with any that were delegated from it.")
    return visit.go()


def log(visit: Visit) -> Response:
    wanted = visit.params.get
    entries = visit.store.log(
        event=wanted("event"),
        outcome=wanted("outcome"),
        actor=wanted("actor"),
        by=wanted("by"),
        namespace=wanted("namespace"),
        memory_id=wanted("id"),
        sensitivity=wanted("class"),
        would_be=wanted("would_be"),
        before=visit.number("before"),
        limit=_LOG_SIZE,
    )
    return visit.page("log.html", entries=entries)
