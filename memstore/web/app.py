"""The routes, and the order in which a request is checked."""

from collections.abc import Mapping

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from memstore.store.host import Store
from memstore.web import editing, memories, overview, review, sign_in
from memstore.web.overview import Verifier
from memstore.web.protection import OwnOriginOnly, read_origin, trusted_hosts
from memstore.web.sessions import Sessions
from memstore.web.visit import MAX_FORM_BYTES, action, not_found, screen, search


def create_app(store: Store, reviewers: Mapping[str, str], *, public_url: str | None = None) -> Starlette:
    """An ASGI app, for one process. `reviewers` maps each name to its token.

    It answers to loopback names, and to `public_url`, which is where browsers reach it from elsewhere.
    """
    origin = None if public_url is None else read_origin(public_url)
    app = Starlette(
        routes=[
            Route("/sign-in", sign_in.ask),
            Route("/sign-in", sign_in.sign_in, methods=["POST"], max_body_size=sign_in.MAX_BYTES),
            action("/sign-out", sign_in.sign_out),
            screen("/", review.queue),
            search("/"),
            action("/queue/decide", review.decide),
            screen("/queue/show", review.show, method="POST"),
            screen("/memories", memories.browse),
            search("/memories"),
            screen("/memory", editing.memory_page),
            screen("/memory/show", memories.show, method="POST"),
            action("/memory/edit", editing.edit),
            action("/memory/restore", editing.restore),
            action("/memory/waive", editing.waive),
            action("/memory/forget", editing.forget),
            screen("/recall", memories.recall),
            screen("/recall", memories.preview, method="POST"),
            screen("/overview", overview.overview),
            search("/overview"),
            action("/overview/verify", overview.verify),
            screen("/grants", overview.grants),
            search("/grants"),
            action("/grants/revoke", overview.revoke),
            screen("/log", overview.log),
            search("/log"),
            screen("/erase", memories.confirm),
            search("/erase"),
            action("/erase/now", memories.erase),
            Mount("/static", StaticFiles(packages=[("memstore.web", "static")])),
        ],
        middleware=[
            Middleware(OwnOriginOnly, public_origin=origin),
            Middleware(TrustedHostMiddleware, allowed_hosts=trusted_hosts(origin), www_redirect=False),
            Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_FORM_BYTES),
        ],
        exception_handlers={404: not_found, 405: not_found},
    )
    app.state.store = store
    app.state.sessions = Sessions(reviewers)
    app.state.verifier = Verifier(store)
    return app
