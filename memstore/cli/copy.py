"""copy"""

import click

from memstore.cli.common import echo, echo_json, format_option, open_store
from memstore.cli.outputs import guard_output


@click.command()
@click.argument("source")
@click.argument("destination", callback=guard_output)
@format_option
def copy(source: str, destination: str, output: str) -> None:
    """Copy a whole store, with its log, to a file or a postgresql:// URL that holds none yet.

    Both ends are verified. Writes made to SOURCE after the copy has begun are not in it.
    """
    with open_store(source, only_reads=True) as store:
        result = store.copy(destination)
    if output == "json":
        echo_json({"memories": result.memories, "entries": result.entries, "head": result.head})
    else:
        echo(f"copied and verified {result.memories} memories and {result.entries} log entries")
        echo("head:", result.head)
