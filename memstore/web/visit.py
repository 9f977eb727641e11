"""A `Visit` is one request by a signed-in reviewer. Every view takes one, from a route that is made here."""

import hmac
import re
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from memstore.admission.decision import Mode
from memstore.model.errors import GrantNotFound, InvalidInput, MemoryNotFound, MemstoreError
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.namespaces import ROOT
from memstore.store.host import Store, Viewer
from memstore.web.protection import logger
from memstore.web.rendering import render
from memstore.web.sessions import Session, keep_recent

# Percent-encoding triples a memory's size.
MAX_FORM_BYTES = 4 * MAX_MEMORY_BYTES
PAGE_SIZE = 20
# What every form has beside its own fields.
_HIDDEN_FIELDS = ("csrf_token", "page", "back")


def own_path(target: str) -> str:
    """Where a form says to go afterwards, if that is a screen of this page."""
    return target if re.fullmatch(r"/[a-z]*(\?[!$-~]*)?", target) else "/"


class Visit:
    def __init__(self, request: Request, session: Session, form: FormData) -> None:
        self.request, self.session, self.form = request, session, form
        self.store: Store = request.app.state.store
        self.viewer: Viewer = self.store.viewer
        # The screen that the reviewer is on: the one asked for, or the one whose form this is.
        asked = f"{request.url.path}?{request.url.query}".removesuffix("?")
        self.here = own_path(self.field("back") if request.method == "POST" else asked)
        query = dict(parse_qsl(urlsplit(self.here).query))
        self.params = session.kept.get(query["kept"], {}) if "kept" in query else query
        if "kept" in query and not self.params:
            self.notify("warning", "That link was made in an earlier session, so its search is gone.")

    @cached_property
    def mode(self) -> Mode:
        return self.store.mode

    @property
    def namespace(self) -> str:
        """The tree that the screen is narrowed to."""
        return self.params.get("namespace", ROOT)

    @property
    def reason(self) -> str | None:
        return self.field("reason").strip() or None

    def with_reason(self) -> AbstractContextManager[None]:
        """Inside, the store's log entries carry the reason that was typed in the form."""
        return self.store.attributed(reason=self.reason)

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def number(self, name: str) -> int | None:
        given = self.field(name) or self.params.get(name)
        if given and not re.fullmatch(r"[0-9]{1,15}", given):
            raise InvalidInput(f"`{name}` must be a whole number")
        return int(given) if given else None

    def link(self, path: str, /, **params: object) -> str:
        given = {name: str(value) for name, value in params.items() if value not in (None, "")}
        # Search words may be a secret, and in the modes shadow and off so may an id or a namespace.
        # Browsers and proxies keep URLs, so these stay in the session and the URL has only a key.
        if "words" in given or (given and not self.mode.protective):
            keep_recent(self.session.kept, key := self.session.fingerprint(given), given)
            given = {"kept": key}
        return f"{path}?{urlencode(given)}" if given else path

    def relink(self, **changes: object) -> str:
        """This screen with other parameters."""
        return self.link(urlsplit(self.here).path, **{**self.params, **changes})

    def notify(self, kind: Literal["done", "warning", "error"], text: str) -> None:
        self.session.notices.append((kind, text))

    def redirect(self, target: str | None = None) -> Response:
        return RedirectResponse(target or self.here, 303)

    def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        notices, self.session.notices = self.session.notices, []
        page_id = secrets.token_urlsafe(12)
        return render(template, status, visit=self, notices=notices, page_id=page_id, **context)


View = Callable[[Visit], Response]


def _run(view: View, visit: Visit) -> Response:
    try:
        with visit.store.attributed(by=visit.session.name):
            return view(visit)
    except MemstoreError as error:  # the store's errors never quote a memory
        is_missing = isinstance(error, MemoryNotFound | GrantNotFound)
        status = 404 if is_missing else 400 if isinstance(error, InvalidInput) else 503
        return visit.page("problem.html", status, problem=str(error), code=status)


def screen(path: str, view: View, *, method: str = "GET") -> Route:
    """A route that only a signed-in reviewer reaches. Whatever its view logs has that reviewer's name."""

    async def endpoint(request: Request) -> Response:
        session: Session | None = request.app.state.sessions.of(request)
        if session is None:
            if method == "POST":
                return render("sign_in.html", 403, back="/", problem="You are signed out. Nothing was done.")
            return render("sign_in.html", 403, back=own_path(f"{path}?{request.url.query}".removesuffix("?")))
        form = FormData()
        if method == "POST":
            form = await request.form(max_files=0, max_part_size=MAX_FORM_BYTES)
            given = str(form.get("csrf_token", ""))
            if not (given.isascii() and hmac.compare_digest(given, session.csrf_token)):
                problem = "that form is not from this session, so nothing was done; open the page again"
                return render("problem.html", 403, problem=problem, code=403)
            logger.info("%s: POST %s", session.name, path)
        return await run_in_threadpool(_run, view, Visit(request, session, form))

    return Route(path, endpoint, methods=[method])


def action(path: str, view: Callable[[Visit], Response | None]) -> Route:
    """A form that changes something. Once it has been acted on, sending it again does nothing.

    If the view gives no response, the reviewer goes back to the form's screen.
    """

    def once(visit: Visit) -> Response:
        session = visit.session
        fingerprint = session.fingerprint((path, visit.form.multi_items()))
        with session.lock:
            if fingerprint in session.submitted:
                visit.notify("warning", "That form had already been sent. Sending it again changed nothing.")
                return visit.redirect()
            response = view(visit) or visit.redirect()
            if isinstance(response, RedirectResponse):
                keep_recent(session.submitted, fingerprint, None)
            return response

    return screen(path, once, method="POST")


def with_filters(path: str, view: View) -> list[Route]:
    """A screen, and its form of filters. That is posted, so that `link` decides what a URL may show."""

    def narrow(visit: Visit) -> Response:
        wanted = {name: visit.field(name).strip() for name in visit.form if name not in _HIDDEN_FIELDS}
        return visit.redirect(visit.link(path, **wanted))

    return [screen(path, view), screen(path, narrow, method="POST")]
