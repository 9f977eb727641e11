"""What no command may write over: a key, a store or a backup. Every path to be written comes here."""

# os.path answers False where pathlib raises an error, and that error could quote a URL's password.
# ruff: noqa: PTH110, PTH111, PTH113, PTH121, PTH123

import os
import re
from pathlib import Path

import click

from memstore.cli.common import store_location
from memstore.errors import InvalidInput, WrongKey

_SIDE_FILES = ("-wal", "-shm", "-journal")
_SIDE_FILE = re.compile(f"({'|'.join(_SIDE_FILES)})$", re.IGNORECASE)
_PRIVATE_KEY = re.compile(rb"-+BEGIN [A-Z ]*PRIVATE KEY")


def guard_output(ctx: click.Context, _: click.Parameter, path: Path | str | None) -> Path | str | None:
    """The callback of an option or argument that names a file to write."""
    if path is not None:
        refuse_protected(path, store_location(ctx.params["db"]) if "db" in ctx.params else None)
    return path


def refuse_protected(path: Path | str, store: str | None = None) -> None:
    """`store` is the one in use, which may not exist yet. Any other is known by its content."""
    # Some writers expand `~` and some do not.
    for file in {os.path.realpath(path), _resolved(path)}:
        if store and any(_same(file, _resolved(store) + suffix) for suffix in ("", *_SIDE_FILES)):
            what = "the store itself, or a part of it"
        elif _is_database(file) or _is_database(_SIDE_FILE.sub("", file)):
            what = "a store, a backup or another database, or a part of one"
        elif _is_key(file):
            what = "a key file"
        else:
            continue
        raise InvalidInput(f"{path}: that is {what}; it was left untouched, so choose another name")


def _resolved(path: Path | str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _same(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.normcase(first) == os.path.normcase(second)


def _is_database(file: str) -> bool:
    if not os.path.isfile(file):
        return False
    with open(file, "rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"


def _is_key(file: str) -> bool:
    """By content, since the key in use may have come through MEMSTORE_KEY, and an old one opens backups."""
    from memstore.storage.cipher import read_key

    try:
        if not os.path.isfile(file):
            return False
        with open(file, "rb") as stream:
            return bool(_PRIVATE_KEY.match(stream.read(64)) or read_key(Path(file)))
    except WrongKey:
        return False


def write_private_file(file: Path, text: str) -> None:
    """A new file that only its owner can read."""
    with os.fdopen(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
