"""The page's routes, the order in which a request is checked, and signing in and out."""

from collections.abc import Mapping
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from memstore.store.host import Store
from memstore.web import memories, overview, review
from memstore.web.protection import logger, protected, read_origin
from memstore.web.rendering import render
from memstore.web.sessions import Sessions, cookie_name
from memstore.web.visit import MAX_FORM_BYTES, Visit, action, own_path, screen, with_filters

_MAX_SIGN_IN_BYTES = 16 * 1024
_WHY_SIGN_IN = {
    "token": "that is not a token of this server",
    "signed-out": "you are signed out, so nothing was done",
}


def create_app(store: Store, reviewers: Mapping[str, str], *, public_url: str | None = None) -> Starlette:
    """An ASGI app, for one process. `reviewers` maps each name to its token.

    It answers to loopback names, and to `public_url`, which is where browsers reach it from elsewhere.
    """
    app = Starlette(
        routes=[
            Route("/sign-in", _sign_in_form),
            Route("/sign-in", _sign_in, methods=["POST"], max_body_size=_MAX_SIGN_IN_BYTES),
            action("/sign-out", _sign_out),
            *with_filters("/", review.queue, "queue.html"),
            screen("/confirm", review.confirm, "confirm.html"),
            action("/queue/decide", review.decide),
            action("/queue/show", review.show),
            *with_filters("/memories", memories.browse, "memories.html"),
            screen("/memory", memories.memory_page, "memory.html"),
            action("/memory/show", memories.show),
            action("/memory/edit", memories.edit),
            action("/memory/restore", memories.restore),
            action("/memory/waive", memories.waive),
            action("/memory/forget", memories.forget),
            action("/memory/endorse", memories.endorse),
            screen("/recall", memories.recall, "recall.html"),
            action("/recall", Visit.again),
            *with_filters("/origins", memories.origins, "origins.html"),
            *with_filters("/origin", memories.caused, "origin.html"),
            action("/origin/undo", memories.undo),
            *with_filters("/overview", overview.overview, "overview.html"),
            action("/overview/verify", overview.verify),
            *with_filters("/grants", overview.grants, "grants.html"),
            action("/grants/revoke", overview.revoke),
            *with_filters("/log", overview.log, "log.html"),
            *with_filters("/erase", memories.confirm_erasure, "erase.html"),
            action("/erase/now", memories.erase),
            Mount("/static", StaticFiles(packages=[("memstore.web", "static")])),
        ],
        exception_handlers={404: _not_found, 405: _not_found},
    )
    app.add_middleware(RequestBodyLimitMiddleware, MAX_FORM_BYTES)
    app.add_middleware(protected, None if public_url is None else read_origin(public_url))
    app.state.store = store
    app.state.sessions = Sessions(reviewers)
    app.state.check = None
    return app


async def _sign_in_form(request: Request) -> Response:
    problem = _WHY_SIGN_IN.get(request.query_params.get("why", ""))
    back = own_path(request.query_params.get("back", "/"))
    return render("sign_in.html", 403 if problem else 200, back=back, problem=problem)


async def _sign_in(request: Request) -> Response:
    sessions: Sessions = request.app.state.sessions
    form = await request.form(max_files=0)
    back = own_path(str(form.get("back", "/")))
    if (begun := sessions.begin(str(form.get("token", "")).strip())) is None:
        logger.warning("a sign-in with a wrong token")
        return RedirectResponse(f"/sign-in?{urlencode({'why': 'token', 'back': back})}", 303)
    cookie, session = begun
    sessions.end(request)
    logger.info("%s signed in", session.name)
    response = RedirectResponse(back, 303)
    # Lax, so that a link in an alert opens the queue. No GET changes anything or shows a value.
    secure = request.headers["origin"].startswith("https:")
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="lax", secure=secure)
    return response


def _sign_out(visit: Visit) -> Response:
    visit.request.app.state.sessions.end(visit.request)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(visit.request), httponly=True)
    return response


def _not_found(request: Request, error: Exception) -> Response:
    status = getattr(error, "status_code", 404)
    return render("problem.html", status, problem="there is no such page", failure=404)
