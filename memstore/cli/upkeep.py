"""verify, backup, restore, compact, keygen, rotate-key"""

from dataclasses import asdict
from pathlib import Path

import click

from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    format_option,
    guard_output,
    open_store,
    refuse_protected,
    store_location,
    write_private_file,
)
from memstore.cli.lifecycle import report_erasure

_path = click.Path(path_type=Path)


def _done(output: str, message: str, **result: object) -> None:
    if output == "json":
        echo_json(result)
    else:
        echo(message)


@click.command()
@click.option("--head", help="The head that an earlier verify printed, to find a cut or rewritten log.")
@db_option
@format_option
def verify(head: str | None, db: str | None, output: str) -> None:
    """Check the log's chain, and the store against the log. Exit 1 on any problem."""
    with open_store(db, only_reads=True) as store:
        result = store.verify(head=head)
    if output == "json":
        echo_json({"ok": result.ok, **asdict(result)})
    else:
        for problem in result.problems:
            echo("problem:", problem)
        echo(f"{'ok' if result.ok else 'FAILED'}: {result.entries} log entries, {result.memories} memories")
        echo("head:", result.head)
    if not result.ok:
        click.get_current_context().exit(1)


@click.command()
@click.argument("destination", type=_path, callback=guard_output)
@db_option
@format_option
def backup(destination: Path, db: str | None, output: str) -> None:
    """Copy the store, while it is in use, to a new file. The copy holds the values."""
    with open_store(db, only_reads=True) as store:
        store.backup(destination)
    _done(output, f"backed up to {destination}", backup=str(destination))


@click.command()
@click.argument("source", metavar="BACKUP", type=_path)
@db_option
@format_option
def restore(source: Path, db: str | None, output: str) -> None:
    """Verify a backup and make a new store of it at --db. An existing store is never overwritten."""
    from memstore.store.host import Store

    refuse_protected(store_location(db))
    with Store.restore(source, store_location(db)) as store:
        _done(output, f"restored {len(store)} memories", memories=len(store))


@click.command()
@db_option
@format_option
def compact(db: str | None, output: str) -> None:
    """Rewrite the database, to give back the space of erased memories."""
    with open_store(db) as store:
        report_erasure(store.compact(), "compacted", output)


@click.command()
@click.argument("file", type=_path, callback=guard_output)
@format_option
def keygen(file: Path, output: str) -> None:
    """Write a new encryption key to a new file that only you can read."""
    from memstore.storage.cipher import generate_key

    write_private_file(file, generate_key() + "\n")
    _done(output, f"wrote {file}; what is encrypted with it cannot be read without it", key_file=str(file))


@click.command("rotate-key")
@click.argument("new_key_file", type=_path)
@db_option
@format_option
def rotate_key(new_key_file: Path, db: str | None, output: str) -> None:
    """Encrypt the memories under a new key, or for the first time.

    The current key, if there is one, comes from MEMSTORE_KEY or MEMSTORE_KEY_FILE.
    """
    with open_store(db) as store:
        count = store.rotate_key(new_key_file)
    _done(output, f"{count} memories are under the new key", encrypted=count)


# copy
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
