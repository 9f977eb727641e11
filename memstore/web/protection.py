"""Keep other sites out of the page, and the page's content out of caches and the server's log."""

import logging
import traceback
from contextlib import suppress

from pydantic import HttpUrl, ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memstore.authorize.access_tokens import LOOPBACK
from memstore.model.errors import ConfigurationError

logger = logging.getLogger("memstore.web")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    # Under `no-referrer` a browser sends `Origin: null` with the page's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def log_failure(error: Exception) -> None:
    """Its message may quote a memory or a form, so the server's log gets only its type and place."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s, with its message left out:\n%s", type(error).__name__, frames)


def read_origin(url: str) -> str:
    """The URL's origin, spelt as a browser spells it."""
    with suppress(ValidationError):
        parsed = HttpUrl(url)
        extras = (parsed.username, parsed.password, parsed.query, parsed.fragment)
        if parsed.path == "/" and not any(extras) and "*" not in url:
            return f"{parsed.scheme}://{str(parsed).split('/')[2]}"
    raise ConfigurationError("the public URL must be like https://review.example.org, with no path")


def _is_own(method: str, headers: Headers, public_origin: str | None) -> bool:
    host, origin = headers.get("host", ""), headers.get("origin")
    if origin is not None or method not in ("GET", "HEAD"):
        # With the port, since another program on this machine is the same site to a cookie.
        is_loopback = (host if host in LOOPBACK else host.rpartition(":")[0]) in LOOPBACK
        return bool(origin) and origin in (public_origin, is_loopback and f"http://{host}")
    # Another site may link here, but not embed or fetch.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return not is_foreign or headers.get("sec-fetch-dest") == "document"


def protected(app: ASGIApp, public_origin: str | None) -> ASGIApp:
    """Middleware that lets in only the page's own origin and names, and adds the headers to every answer."""
    hosts = [*LOOPBACK, *([str(HttpUrl(public_origin).host)] if public_origin else [])]
    app = TrustedHostMiddleware(app, hosts, www_redirect=False)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http" and not _is_own(scope["method"], Headers(scope=scope), public_origin):
            refusal = "Refused: this did not come from the page itself. Behind a proxy, give --public-url."
            return await PlainTextResponse(refusal, 403)(scope, receive, send_with_headers)
        try:
            return await app(scope, receive, send_with_headers)
        except Exception as error:
            log_failure(error)
        failure = PlainTextResponse("memstore failed here. The server's log says where.", 500)
        return await failure(scope, receive, send_with_headers)

    return serve
