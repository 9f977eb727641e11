"""serve"""

import getpass
import logging
import secrets
from pathlib import Path

import click

from memstore.cli.common import db_option, open_store
from memstore.cli.listening import LOOPBACK, listen, serve_http, url_of


@click.command()
@click.option(
    "--reviewers",
    "file",
    type=click.Path(path_type=Path),
    help="YAML or JSON with `name: token` for each reviewer. Default: a new token, printed at start.",
)
@click.option("--name", metavar="NAME", help="Who the printed token is for, in the log. Default: your login.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8766, help="Default: 8766.")
@click.option(
    "--public-url", metavar="URL", help="Where browsers reach it, behind a proxy or beyond loopback."
)
@db_option
def serve(
    file: Path | None, name: str | None, host: str, port: int, public_url: str | None, db: str | None
) -> None:
    """Serve the review page: the queue, the memories, the grants and the log."""
    if file and name:
        raise click.UsageError("with --reviewers, the file gives each name")
    if host not in LOOPBACK and not public_url:
        raise click.UsageError("beyond loopback, give --public-url with the address that browsers will use")
    from memstore.web import create_app
    from memstore.web.reviewers import read_reviewers

    if file:
        reviewers, access = read_reviewers(file), f"sign in with your token from {file}"
    else:
        name, token = name or _login(), secrets.token_hex(24)
        reviewers, access = {name: token}, f"sign in as {name} with the token {token}"
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    logging.getLogger("memstore.web").setLevel(logging.INFO)
    with open_store(db) as store, listen(host, port) as listener:
        app = create_app(store, reviewers, public_url=public_url)
        address = url_of(host, listener) + (f" as {public_url}" if public_url else "")
        serve_http(app, listener, f"serving {address}", access)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        raise click.UsageError("give --name, for the log") from None
