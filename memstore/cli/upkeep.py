"""The commands that verify, copy and encrypt a whole store."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from memstore.cli.common import (
    PATH,
    format_option,
    guard_output,
    open_store,
    refuse_protected,
    show,
    store_command,
    store_location,
    write_private_file,
)
from memstore.storage.cipher import generate_key
from memstore.store.host import Store


@store_command()
@click.option("--head", help="The head that an earlier verify printed, to find a cut or rewritten log.")
def verify(head: str | None) -> None:
    """Check the log's chain, and the store against the log. Exit 1 on any problem."""
    result = open_store(only_reads=True).verify(head=head)
    show(
        {"ok": result.ok, **asdict(result)},
        (f"problem: {problem}" for problem in result.problems),
        f"{'ok' if result.ok else 'FAILED'}: {result.entries} log entries, {result.memories} memories",
        f"head: {result.head}",
    )
    if not result.ok:
        sys.exit(1)


@store_command()
@click.argument("destination", type=PATH, callback=guard_output)
def backup(destination: Path) -> None:
    """Copy the store, while it is in use, to a new file. The copy holds the values."""
    open_store(only_reads=True).backup(destination)
    show({"backup": str(destination)}, f"backed up to {destination}")


@store_command()
@click.argument("source", metavar="BACKUP", type=PATH)
def restore(source: Path) -> None:
    """Verify a backup and make a new store of it at --db. An existing store is never overwritten."""
    refuse_protected(store_location())
    with Store.restore(source, store_location()) as store:
        show({"memories": len(store)}, f"restored {len(store)} memories")


@click.command()
@click.argument("source")
@click.argument("destination", callback=guard_output)
@format_option
def copy(source: str, destination: str) -> None:
    """Copy a whole store, with its log, to a file or a postgresql:// URL that holds none yet.

    Both ends are verified. Writes made to SOURCE after the copy has begun are not in it.
    """
    result = open_store(source, only_reads=True).copy(destination)
    show(
        {"memories": result.memories, "entries": result.entries, "head": result.head},
        f"copied and verified {result.memories} memories and {result.entries} log entries",
        f"head: {result.head}",
    )


@click.command()
@click.argument("file", type=PATH, callback=guard_output)
@format_option
def keygen(file: Path) -> None:
    """Write a new encryption key to a new file that only you can read."""
    write_private_file(file, generate_key() + "\n")
    show({"key_file": str(file)}, f"wrote {file}; what is encrypted with it cannot be read without it")


@store_command("rotate-key")
@click.argument("new_key_file", type=PATH)
def rotate_key(new_key_file: Path) -> None:
    """Encrypt the memories under a new key, or for the first time.

    The current key, if there is one, comes from MEMSTORE_KEY or MEMSTORE_KEY_FILE.
    """
    count = open_store().rotate_key(new_key_file)
    show({"encrypted": count}, f"{count} memories are under the new key")
