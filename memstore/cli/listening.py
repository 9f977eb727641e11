"""What the commands that serve HTTP share."""

import socket
from contextlib import suppress
from typing import Any

from memstore.cli.common import echo
from memstore.errors import ConfigurationError

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {error.strerror}") from None


def url_of(host: str, listener: socket.socket) -> str:
    address = f"[{host}]" if listener.family == socket.AF_INET6 else host
    return f"http://{address}:{listener.getsockname()[1]}"


def serve_http(app: Any, listener: socket.socket, *announcement: str) -> None:
    """Until Ctrl-C."""
    import uvicorn

    with suppress(KeyboardInterrupt):
        for line in announcement:
            echo(line, err=True)
        # An access log would record a token that a client has put in the URL.
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])
