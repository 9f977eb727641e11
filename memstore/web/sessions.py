"""A reviewer signs in with a token, and gets a session.

Sessions are kept in the server's memory, so signing out or stopping the server ends them. No error quotes a
token.
"""

import hmac
import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from starlette.datastructures import FormData
from starlette.requests import Request

from memstore.authorize.access_tokens import AccessTokens
from memstore.documents import read_document
from memstore.model.errors import ConfigurationError, MemstoreError
from memstore.model.namespaces import check_name


def _tokens_of(reviewers: object) -> AccessTokens:
    if not isinstance(reviewers, Mapping) or not reviewers:
        raise ConfigurationError("the reviewers must be one or more of `name: token`")
    for number, (name, token) in enumerate(reviewers.items(), start=1):
        check_name(name, f"the name of reviewer {number}")
        if not isinstance(token, str):
            raise ConfigurationError(f"the token of reviewer {number} is no string; put it in quotes")
    # By number, since a line that is written the wrong way round has the token for its name.
    return AccessTokens((f"reviewer {number}", token) for number, token in enumerate(reviewers.values(), 1))


def read_reviewers(file: Path) -> dict[str, str]:
    """From a YAML or JSON object of names and tokens."""
    reviewers: dict[str, str] = read_document(file)
    try:
        _tokens_of(reviewers)
    except MemstoreError as error:
        raise ConfigurationError(f"{file}: {error}") from None
    return reviewers


LIFETIME_SECONDS = 12 * 3600
# The most sessions that are kept, and the most links and forms for each.
_MOST_KEPT = 5000
# The most drafts and offers for each, since one may take megabytes.
MOST_LARGE = 50

V = TypeVar("V")


def keep_recent(recent: dict[str, V], key: str, value: V, most: int = _MOST_KEPT) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        recent.pop(next(iter(recent)), None)


@dataclass(repr=False)
class Session:
    name: str
    ends_at: float
    csrf_token: str = field(default_factory=secrets.token_urlsafe)
    # For the next screen, each with its kind.
    notices: list[tuple[str, str]] = field(default_factory=list)
    # Parameters that must stay out of URLs, under the keys that stand for them there.
    kept: dict[str, dict[str, str]] = field(default_factory=dict)
    # Forms as they were sent, to fill their screens in again, each with what is shown only the first time.
    drafts: dict[str, tuple[FormData, dict[str, Any]]] = field(default_factory=dict)
    # The tickets of all that matched a filter of the queue, each with whether it may be approved.
    offers: dict[str, dict[str, bool]] = field(default_factory=dict)
    # For a page of a listing, the cursor of the page before.
    earlier: dict[str, str | None] = field(default_factory=dict)
    # The fingerprints of the forms that have been acted on.
    submitted: dict[str, None] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    _key: bytes = field(default_factory=secrets.token_bytes)

    def fingerprint(self, content: object) -> str:
        """Keyed, so that it cannot confirm a guess at the content."""
        return hmac.digest(self._key, ascii(content).encode(), "sha256")[:16].hex()


def cookie_name(request: Request) -> str:
    """Cookies take no notice of ports, and two stores may be served side by side."""
    return f"memstore_{request.url.port or ''}".rstrip("_")


class Sessions:
    def __init__(self, reviewers: Mapping[str, str]) -> None:
        self._tokens, self.names = _tokens_of(reviewers), list(reviewers)
        self._open: dict[str, Session] = {}

    def begin(self, token: str) -> tuple[str, Session] | None:
        """A new session and its cookie, if the token is a reviewer's."""
        if (place := self._tokens.place_of(token)) is None:
            return None
        cookie, session = secrets.token_urlsafe(), Session(self.names[place], time.time() + LIFETIME_SECONDS)
        keep_recent(self._open, cookie, session)
        return cookie, session

    def of(self, request: Request) -> Session | None:
        session = self._open.get(request.cookies.get(cookie_name(request), ""))
        return session if session and session.ends_at > time.time() else None

    def end(self, request: Request) -> None:
        self._open.pop(request.cookies.get(cookie_name(request), ""), None)
