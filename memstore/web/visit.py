"""One request by a signed-in reviewer, and the three kinds of route that make one."""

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
from memstore.store.host import Store
from memstore.store.viewer import Viewer
from memstore.web.protection import logger
from memstore.web.rendering import render
from memstore.web.sessions import Notice, Session, remember

# Percent-encoding triples a memory's size.
MAX_FORM_BYTES = 4 * MAX_MEMORY_BYTES
PAGE_SIZE = 20
# What every form has beside its own fields.
_ENVELOPE = ("forgery_token", "page", "back")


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
            self.say("warning", "That link was made in an earlier session, so its search is gone.")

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

    def because(self) -> AbstractContextManager[None]:
        """What is logged inside has the form's reason."""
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
        # Search words may be a value. With the gate down, so may an id or a namespace.
        if "words" in given or (given and not self.mode.protective):
            remember(self.session.kept, key := self.session.fingerprint(given), given)
            given = {"kept": key}
        return f"{path}?{urlencode(given)}" if given else path

    def relink(self, **changes: object) -> str:
        """This screen with other parameters."""
        return self.link(urlsplit(self.here).path, **{**self.params, **changes})

    def say(self, kind: Literal["done", "warning", "error"], text: str) -> None:
        self.session.notices.append(Notice(kind, text))

    def go(self, target: str | None = None) -> Response:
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
    except MemstoreError as error:  # none holds a memory's text
        is_missing = isinstance(error, MemoryNotFound | GrantNotFound)
        status = 404 if is_missing else 400 if isinstance(error, InvalidInput) else 503
        return visit.page("problem.html", status, problem=str(error), code=status)


def screen(path: str, view: View, *, method: str = "GET") -> Route:
    """It is only for a reviewer, and whatever it logs has that reviewer's name."""

    async def endpoint(request: Request) -> Response:
        session: Session | None = request.app.state.sessions.of(request)
        if session is None:
            if method == "POST":
                return render("sign_in.html", 403, back="/", problem="You are signed out. Nothing was done.")
            return render("sign_in.html", 403, back=own_path(f"{path}?{request.url.query}".removesuffix("?")))
        form = FormData()
        if method == "POST":
            form = await request.form(max_files=0, max_part_size=MAX_FORM_BYTES)
            given = str(form.get("forgery_token", ""))
            if not (given.isascii() and hmac.compare_digest(given, session.forgery_token)):
                problem = "that form is not from this session, so nothing was done; open the page again"
                return render("problem.html", 403, problem=problem, code=403)
            logger.info("%s: POST %s", session.name, path)
        return await run_in_threadpool(_run, view, Visit(request, session, form))

    return Route(path, endpoint, methods=[method])


def action(path: str, view: View) -> Route:
    """A form that changes something. Once it has been acted on, sending it again does nothing."""

    def once(visit: Visit) -> Response:
        session = visit.session
        fingerprint = session.fingerprint((path, visit.form.multi_items()))
        with session.lock:
            if fingerprint in session.submitted:
                visit.say("warning", "That form had already been sent. Sending it again changed nothing.")
                return visit.go()
            response = view(visit)
            if isinstance(response, RedirectResponse):
                remember(session.submitted, fingerprint, None)
            return response

    return screen(path, once, method="POST")


def search(path: str) -> Route:
    """A screen's filters. They are posted, so that `link` decides what a URL may show of them."""

    def narrow(visit: Visit) -> Response:
        wanted = {name: visit.field(name).strip() for name in visit.form if name not in _ENVELOPE}
        return visit.go(visit.link(path, **wanted))

    return screen(path, narrow, method="POST")


def not_found(request: Request, error: Exception) -> Response:
    return render(
        "problem.html", getattr(error, "status_code", 404), problem="there is no such page", code=404
    )
