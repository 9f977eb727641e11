"""The commands that run a server: `mcp` for an agent's client, and `serve` for the review page."""

import getpass
import logging
import secrets
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from memstore.authorize.access_tokens import LOOPBACK
from memstore.cli import options
from memstore.cli.common import echo, open_or_create, open_store
from memstore.cli.options import PATH, PROTECTIVE_MODES
from memstore.model.errors import ConfigurationError
from memstore.store.host import Store

# How long a server that is told to stop waits for its requests. Kubernetes kills it after 30.
_GRACE_SECONDS = 25
# Longer than the minute for which proxies keep an idle connection, so that none is closed as it is reused.
_IDLE_SECONDS = 75


def _as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket that is closed when the command ends, and its URL."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    click.get_current_context().call_on_close(listener.close)
    # Its connections inherit this. Without it, a body waits 40 ms for the headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{_as_in_url(host)}:{listener.getsockname()[1]}"


def _serve_http(app: Any, listener: socket.socket, *announcement: str) -> None:
    """Until Ctrl-C or SIGTERM. It then finishes its requests, and the command closes the store."""
    import uvicorn

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # An access log would record a token that a client has put in the URL.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=_IDLE_SECONDS)
    config.timeout_graceful_shutdown = _GRACE_SECONDS
    with suppress(KeyboardInterrupt):
        for line in announcement:
            echo(line, err=True)
        uvicorn.Server(config).run([listener])


_HANDLE_OPTIONS = ("name", "namespace", "mode", "clearance", "reads")
_HTTP_OPTIONS = ("roster", "token_file", "host", "port", "allow_host", "allow_origin")


@click.command()
@click.option("--agent", "name", metavar="NAME", help="Every tool call is made as this agent.")
@click.option("--namespace", metavar="NS", help="Default: agents/NAME.")
@click.option("--mode", type=click.Choice(PROTECTIVE_MODES), help="Default: the store's.")
@options.repeatable("--clearance", metavar="CLASS", help="Show this class's values.")
@options.repeatable("--reads", metavar="NS", help="Also read this namespace.")
@options.flag("--ask-user", help="Let the user's yes, through the client, allow one reveal.")
@click.option("--origin", metavar="ORIGIN", help="Mark all that a client writes as untrusted, from here.")
@click.option("--transport", type=click.Choice(["stdio", "http"]), default="stdio", help="Default: stdio.")
@click.option("--token-file", type=PATH, help="HTTP: holds the bearer token. Default: MEMSTORE_MCP_TOKEN.")
@click.option("--agents", "roster", type=PATH, help="HTTP: a list of agents, in place of --agent.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="HTTP: default 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="HTTP: default 8765.")
@options.repeatable("--allow-host", metavar="HOST[:PORT]", help="HTTP: accept this Host too.")
@options.repeatable("--allow-origin", metavar="ORIGIN", help="HTTP: accept this Origin header too.")
@options.flag("--debug", help="Log each call, without its arguments, to standard error.")
@options.db
def mcp(transport: str, ask_user: bool, origin: str | None, debug: bool, **flags: Any) -> None:
    """Serve the memory tools as a confined agent: over MCP, and with HTTP also as JSON routes."""
    _check_usage(transport, flags)
    from memstore.integrations.mcp import create_http_app, create_server, read_agents, read_token, serve_stdio

    # The libraries' debug lines quote whole messages, so they stay off.
    logging.basicConfig(level=logging.INFO if debug else logging.WARNING, format="%(name)s: %(message)s")
    logging.getLogger("memstore").setLevel(logging.DEBUG if debug else logging.WARNING)
    token = read_token(flags["token_file"]) if transport == "http" and flags["name"] else ""

    def build(store: Store) -> Any:
        handle = {name: flags[name] for name in _HANDLE_OPTIONS}
        agents = read_agents(store, flags["roster"]) if flags["roster"] else {token: store.agent(**handle)}
        both: dict[str, Any] = {"ask_user": store if ask_user else None, "origin": origin}
        if transport == "stdio":
            return create_server(agents[token], **both)
        hosts, origins = flags["allow_host"], flags["allow_origin"]
        return create_http_app(agents, allowed_hosts=hosts, allowed_origins=origins, **both)

    if transport == "stdio":
        import anyio

        anyio.run(serve_stdio, build(open_or_create(build)))
    else:
        listener, url = _listen(flags["host"], flags["port"])
        announcement = f"serving {url}/v1 (see /openapi.json) and {url}/mcp"
        _serve_http(build(open_or_create(build)), listener, announcement)


def _check_usage(transport: str, flags: dict[str, Any]) -> None:
    source = click.get_current_context().get_parameter_source
    given = {name for name in flags if source(name) is not ParameterSource.DEFAULT}
    if transport == "stdio" and given.intersection(_HTTP_OPTIONS):
        raise click.UsageError("the options marked HTTP need --transport http")
    if "roster" in given and given.intersection([*_HANDLE_OPTIONS, "token_file"]):
        raise click.UsageError("with --agents, the file gives each agent's name, token and limits")
    if not (flags["name"] or flags["roster"]):
        raise click.UsageError("give --agent NAME")
    if _as_in_url(flags["host"]) not in LOOPBACK and not flags["allow_host"]:
        raise click.UsageError("beyond loopback, give --allow-host with the name that clients will use")


@click.command()
@click.option("--reviewers", "file", type=PATH, help="YAML or JSON of `name: token`. Default: a new token.")
@click.option("--name", metavar="NAME", help="Who the printed token is for, in the log. Default: your login.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8766, help="Default: 8766.")
@click.option("--public-url", metavar="URL", help="Its address behind a proxy, or beyond loopback.")
@options.db
def serve(file: Path | None, name: str | None, host: str, port: int, public_url: str | None) -> None:
    """Serve the review page: the queue, the memories, the grants and the log."""
    if file and name:
        raise click.UsageError("with --reviewers, the file gives each name")
    if _as_in_url(host) not in LOOPBACK and not public_url:
        raise click.UsageError("beyond loopback, give --public-url with the address that browsers will use")
    from memstore.web import create_app
    from memstore.web.sessions import read_reviewers

    if file:
        reviewers, access = read_reviewers(file), f"sign in with your token from {file}"
    else:
        name, token = name or _login(), secrets.token_hex(24)
        reviewers, access = {name: token}, f"sign in as {name} with the token {token}"
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    logging.getLogger("memstore.web").setLevel(logging.INFO)
    app = create_app(open_store(), reviewers, public_url=public_url)
    listener, url = _listen(host, port)
    _serve_http(app, listener, f"serving {url} as {public_url}" if public_url else f"serving {url}", access)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        raise click.UsageError("give --name, for the log") from None
