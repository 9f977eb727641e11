"""mcp"""

import logging
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from memstore.cli.common import PROTECTIVE_MODES, db_option, open_or_create
from memstore.cli.listening import LOOPBACK, listen, serve_http, url_of
from memstore.store.host import Store

_HANDLE_OPTIONS = ("name", "namespace", "mode", "clearance", "token_file")
_HTTP_OPTIONS = ("roster", "token_file", "host", "port", "allow_host", "allow_origin")
_file = click.Path(path_type=Path)


@click.command()
@click.option("--agent", "name", metavar="NAME", help="Every tool call is made as this agent.")
@click.option("--namespace", metavar="NS", help="Default: agents/NAME.")
@click.option("--mode", type=click.Choice(PROTECTIVE_MODES), help="Default: the store's.")
@click.option("--clearance", multiple=True, metavar="CLASS", help="Show this class's values. Repeatable.")
@click.option("--ask-user", is_flag=True, help="Let the user's yes, through the client, allow one reveal.")
@click.option("--transport", type=click.Choice(["stdio", "http"]), default="stdio", help="Default: stdio.")
@click.option("--token-file", type=_file, help="HTTP: holds the bearer token. Default: MEMSTORE_MCP_TOKEN.")
@click.option("--agents", "roster", type=_file, help="HTTP: a list of agents, in place of --agent.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="HTTP: default 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="HTTP: default 8765.")
@click.option("--allow-host", multiple=True, metavar="HOST[:PORT]", help="HTTP: accept this Host too.")
@click.option("--allow-origin", multiple=True, metavar="ORIGIN", help="HTTP: accept this Origin too.")
@click.option("--debug", is_flag=True, help="Log each call, without its arguments, to standard error.")
@db_option
def mcp(transport: str, ask_user: bool, debug: bool, db: str | None, **options: Any) -> None:
    """Serve remember, recall, forget and reveal to an MCP client, as a confined agent."""
    _check_usage(transport, options)
    from memstore.integrations.mcp import create_http_app, create_server, roster
    from memstore.integrations.mcp.server import serve_stdio

    # The libraries' debug lines quote whole messages, so they stay off.
    logging.basicConfig(level=logging.INFO if debug else logging.WARNING, format="%(name)s: %(message)s")
    logging.getLogger("memstore").setLevel(logging.DEBUG if debug else logging.WARNING)
    token = roster.read_token(options["token_file"]) if transport == "http" and options["name"] else ""

    def build(store: Store) -> Any:
        if options["roster"]:
            agents = roster.read_roster(store, options["roster"])
        else:
            handle = {name: options[name] for name in ("name", "namespace", "mode", "clearance")}
            agents = {token: store.agent(**handle)}
        approver = store if ask_user else None
        if transport == "stdio":
            return create_server(agents[token], ask_user=approver)
        hosts, origins = options["allow_host"], options["allow_origin"]
        return create_http_app(agents, ask_user=approver, allowed_hosts=hosts, allowed_origins=origins)

    if transport == "stdio":
        import anyio

        with open_or_create(db, build) as store:
            anyio.run(serve_stdio, build(store))
    else:
        with listen(options["host"], options["port"]) as listener, open_or_create(db, build) as store:
            serve_http(build(store), listener, f"serving {url_of(options['host'], listener)}/mcp")


def _check_usage(transport: str, options: dict[str, Any]) -> None:
    source = click.get_current_context().get_parameter_source
    given = {name for name in options if source(name) is not ParameterSource.DEFAULT}
    if transport == "stdio" and given.intersection(_HTTP_OPTIONS):
        raise click.UsageError("the options marked HTTP need --transport http")
    if "roster" in given and given.intersection(_HANDLE_OPTIONS):
        raise click.UsageError("with --agents, the file gives each agent's name, token and limits")
    if not (options["name"] or options["roster"]):
        raise click.UsageError("give --agent NAME")
    if options["host"] not in LOOPBACK and not options["allow_host"]:
        raise click.UsageError("beyond loopback, give --allow-host with the name that clients will use")
