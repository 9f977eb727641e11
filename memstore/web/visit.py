"""A `Visit` is one request by a signed-in reviewer. Every view takes one, from a route that is made here.

Every POST ends in a redirect, so Back and reload never send a form again. What the next screen needs of the
form waits in the session as a draft.
"""

import hmac
import re
import secrets
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from memstore.admission.decision import Mode
from memstore.model.errors import (
    ConfigurationError,
    GrantNotFound,
    InvalidInput,
    MemoryNotFound,
    MemstoreError,
)
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.namespaces import ROOT
from memstore.store.host import Store
from memstore.web.protection import logger
from memstore.web.rendering import render
from memstore.web.sessions import MOST_LARGE, Session, keep_recent

# Percent-encoding triples a memory's size.
MAX_FORM_BYTES = 4 * MAX_MEMORY_BYTES
PAGE_SIZE = 20
# What every form has beside its own fields.
ENVELOPE = ("csrf_token", "form_id", "back")

T = TypeVar("T")
# What a view gives its screen's template.
Context = dict[str, Any]


def own_path(target: str) -> str:
    """Where a form says to go afterwards, if that is a screen of this page."""
    return target if re.fullmatch(r"/[a-z]*(\?[!$-~]*)?", target) else "/"


def tidied(namespace: str) -> str:
    """A slash at either end is a slip, with only one meaning."""
    return namespace.strip("/") or namespace


class Pages(NamedTuple):
    """Links to the pages on either side, where there is one."""

    previous: str | None
    next: str | None


class Visit:
    def __init__(self, request: Request, session: Session, form: FormData) -> None:
        self.request, self.session, self.form = request, session, form
        self.store: Store = request.app.state.store
        self.viewer = self.store.viewer
        self.has_acted = self.is_reload = False
        self.once: Context = {}
        # The screen that the reviewer is on: the one asked for, or the one whose form this is.
        asked = urlsplit(own_path(self.field("back"))) if request.method == "POST" else request.url
        self._path, query = asked.path, dict(parse_qsl(asked.query))
        if (draft := query.pop("draft", "")) in session.drafts and request.method != "POST":
            self.form, self.once = session.drafts[draft]
            session.drafts[draft] = self.form, {}
            self.is_reload = not self.once
        self.here = f"{self._path}?{urlencode(query)}".removesuffix("?")
        self.params = session.kept.get(query["kept"], {}) if "kept" in query else query
        if "namespace" in self.params:
            self.params["namespace"] = tidied(self.params["namespace"])
        if "kept" in query and not self.params:
            self.notify("warning", "That link was made in an earlier session, so its search is gone.")

    @cached_property
    def mode(self) -> Mode:
        return self.store.mode

    @property
    def namespace(self) -> str:
        """The tree that the screen is narrowed to."""
        return self.params.get("namespace", ROOT)

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def fields(self, name: str) -> list[str]:
        return list(map(str, self.form.getlist(name)))

    def number(self, name: str) -> int | None:
        given = self.field(name) or self.params.get(name)
        if given and not re.fullmatch(r"[0-9]{1,15}", given):
            raise InvalidInput(f"`{name}` must be a whole number")
        return int(given) if given else None

    def with_reason(self, field: str = "reason") -> AbstractContextManager[None]:
        """Inside, the store's log entries carry the reason that was typed in this field."""
        return self.store.attributed(reason=self.field(field).strip() or None)

    def stamp(self, value: str) -> str:
        """A form sends this as `was:NAME` beside a field, which shows whether the field was touched."""
        return self.session.fingerprint(as_typed(value))

    def touched(self) -> dict[str, str]:
        """The stamped fields that the reviewer has changed."""
        if self.is_reload and self.mode is Mode.OFF:  # they are unscanned text, which is shown only once
            return {}
        names = (name.removeprefix("was:") for name in self.form if name.startswith("was:"))
        typed = {name: as_typed(self.field(name)) for name in names}
        return {name: new for name, new in typed.items() if self.stamp(new) != self.field(f"was:{name}")}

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
        return self.link(self._path, **{**self.params, **changes})

    def command(self, *arguments: str) -> str:
        """A command line that reaches this very store."""
        return shlex.join(["memstore", *arguments, "--db", self.store.location])

    def numbered(self, items: Sequence[T], size: int, name: str = "page") -> tuple[Sequence[T], Pages]:
        """The page of a list that the parameter `name` asks for, or the last if the list has shrunk."""
        last = max(-(-len(items) // size), 1)
        at = min(self.number(name) or 1, last)
        links = (self.relink(**{name: other}) if 1 <= other <= last else None for other in (at - 1, at + 1))
        return items[(at - 1) * size : at * size], Pages(*links)

    def by_cursor(self, items: Sequence[Any], cursor: object, **context: Any) -> Context | Response:
        """A page of a listing that only runs forward. The session remembers the page before each."""
        after, earlier = self.params.get("after"), self.session.earlier
        previous = after and self.relink(after=earlier.get(self.relink(after=after)))
        if previous and not items:
            return self.redirect(previous)
        if following := self.relink(after=cursor) if cursor else None:
            keep_recent(earlier, following, after)
        return {"items": items, "pages": Pages(previous, following), **context}

    def notify(self, kind: Literal["done", "warning", "error"], text: str) -> None:
        self.has_acted |= kind == "done"
        self.session.notices.append((kind, text))

    def redirect(self, target: str | None = None) -> Response:
        return RedirectResponse(target or self.here, 303)

    def again(self, status: int = 200, *, at: str = "", without: Sequence[str] = (), **once: Any) -> Response:
        """Back to the form's screen, or on to another, with all that was typed and ticked.

        `once` is given to the template on its next showing, and not after a reload.
        """
        form = FormData([(name, value) for name, value in self.form.multi_items() if name not in without])
        key, target = secrets.token_urlsafe(12), at or self.here
        keep_recent(self.session.drafts, key, (form, {"status": status, **once}), MOST_LARGE)
        return self.redirect(f"{target}{'&' if '?' in target else '?'}draft={key}")

    def page(self, template: str, **context: Any) -> Response:
        notices, self.session.notices = self.session.notices, []
        context = {"notices": notices, "form_id": secrets.token_urlsafe(12), **self.once, **context}
        return render(template, context.pop("status", 200), visit=self, **context)


def as_typed(text: str) -> str:
    """A browser sends a text box's line ends as CRLF, and cannot send a NUL."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def _status_of(error: MemstoreError) -> int:
    is_missing = isinstance(error, MemoryNotFound | GrantNotFound)
    return 404 if is_missing else 400 if isinstance(error, InvalidInput | ConfigurationError) else 503


def _route(path: str, method: str, view: Callable[[Visit], Response]) -> Route:
    """Only a signed-in reviewer reaches it. Whatever its view logs has that reviewer's name."""

    def run(visit: Visit) -> Response:
        with visit.store.attributed(by=visit.session.name):
            return view(visit)

    async def endpoint(request: Request) -> Response:
        session: Session | None = request.app.state.sessions.of(request)
        if session is None:
            if method == "POST":
                return RedirectResponse("/sign-in?why=signed-out", 303)
            return render("sign_in.html", 403, back=own_path(f"{path}?{request.url.query}".removesuffix("?")))
        form = FormData()
        if method == "POST":
            form = await request.form(max_files=0, max_part_size=MAX_FORM_BYTES)
            given = str(form.get("csrf_token", ""))
            if not (given.isascii() and hmac.compare_digest(given, session.csrf_token)):
                problem = "that form is not from this session, so nothing was done"
                return Visit(request, session, form).again(403, without=list(form), problem=problem)
            logger.info("%s: POST %s", session.name, path)
        return await run_in_threadpool(run, Visit(request, session, form))

    return Route(path, endpoint, methods=[method])


def screen(path: str, view: Callable[[Visit], Context | Response], template: str) -> Route:
    def show(visit: Visit) -> Response:
        try:
            result = view(visit)
            return result if isinstance(result, Response) else visit.page(template, **result)
        except MemstoreError as error:  # the store's errors never quote a memory
            # After a slip, a screen shows its controls alone, with what was typed in them.
            status = _status_of(error)
            shown = template if status == 400 else "problem.html"
            return visit.page(shown, status=status, problem=str(error), failure=status)

    return _route(path, "GET", show)


def action(path: str, view: Callable[[Visit], Response | None]) -> Route:
    """A form. Once it has changed something, sending it again does nothing.

    If the view gives no response, the reviewer goes back to the form's screen, with the form cleared.
    """

    def once(visit: Visit) -> Response:
        session = visit.session
        fingerprint = session.fingerprint((path, visit.form.multi_items()))
        with session.lock:
            if fingerprint in session.submitted:
                visit.notify("warning", "That form had already been sent. Sending it again changed nothing.")
                return visit.redirect()
            try:
                response = view(visit) or visit.redirect()
            except MemstoreError as error:
                lead = "nothing was done: " if isinstance(error, InvalidInput) else ""
                response = visit.again(_status_of(error), problem=f"{lead}{error}")
            if visit.has_acted:
                keep_recent(session.submitted, fingerprint, None)
            return response

    return _route(path, "POST", once)


def with_filters(path: str, view: Callable[[Visit], Context | Response], template: str) -> list[Route]:
    """A screen, and its form of filters. That is posted, so that `link` decides what a URL may show."""

    def narrow(visit: Visit) -> Response:
        wanted = {name: visit.field(name).strip() for name in visit.form if name not in ENVELOPE}
        return visit.redirect(visit.link(path, **wanted))

    return [screen(path, view, template), action(path, narrow)]
