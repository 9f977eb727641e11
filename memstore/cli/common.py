"""Options and output that the commands share."""

# ruff: noqa: PTH110, PTH111, PTH113, PTH121, PTH123

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memstore.files import decode_text
from memstore.model.errors import InvalidInput, NotAStore, WrongKey
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.namespaces import check_name
from memstore.model.times import parse_time
from memstore.terminal import printable

if TYPE_CHECKING:
    from memstore.store.host import Store
    from memstore.store.results import Listing


PROTECTIVE_MODES = ("enforce", "repair", "quarantine")
MODES = (*PROTECTIVE_MODES, "shadow", "off")

# Eager, so that the store is known when another option's file is checked against it.
db_option = click.option(
    "--db", metavar="PATH_OR_URL", is_eager=True, help="The store. Default: MEMSTORE_DB, else memstore.db."
)
format_option = click.option(
    "--format", "output", type=click.Choice(["table", "json"]), default="table", help="Default: table."
)
namespace_option = click.option("--namespace", metavar="NS", help="Default: default.")
tree_option = click.option(
    "--namespace", metavar="NS", default="/", help="This and those below. Default: all."
)
force_option = click.option(
    "--force", is_flag=True, help="Go ahead with an unknown namespace that resembles a known one."
)
rules_option = click.option(
    "--rules",
    multiple=True,
    metavar="PACK_OR_PATH",
    help="`strict`, `cautious`, a rule file or a folder. Repeatable.",
)


_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_moment(text: str, flag: str, *, ago: bool) -> datetime:
    """An ISO 8601 time, or a span before or after now."""
    with suppress(OverflowError):
        if span := re.fullmatch(r"([0-9]{1,6})([smhd])", text):
            return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])}) * (-1 if ago else 1)
    try:
        return parse_time(text, flag)
    except InvalidInput as error:
        raise InvalidInput(f"{error}, or a span such as 30m") from None


since_option = click.option(
    "--since",
    metavar="WHEN",
    callback=lambda _, __, text: None if text is None else read_moment(text, "--since", ago=True),
    help="Only from then on. An ISO 8601 time, or ago: 30m, 8h, 7d.",
)


def _attribute(ctx: click.Context, option: click.Parameter, text: str | None) -> None:
    if text is not None:
        given = check_name(text, "--by") if option.name == "by" else text
        ctx.meta.setdefault("attribution", {})[option.name] = given


# `open_store` applies these to all that the command logs.
by_option = click.option(
    "--by", metavar="NAME", expose_value=False, callback=_attribute, help="Who does this, for the log."
)
reason_option = click.option("--reason", expose_value=False, callback=_attribute, help="Why, for the log.")


def store_location(db: str | None) -> str:
    """`--db`, after the command or before it; else `MEMSTORE_DB`; else `memstore.db`."""
    given = db if db is not None else click.get_current_context().find_root().params.get("db")
    return given if given is not None else os.environ.get("MEMSTORE_DB") or "memstore.db"


def open_store(db: str | None, *, create: bool = False, only_reads: bool = False, **options: Any) -> Store:
    """A mistyped path is an error, not a new store. One that is only read is never upgraded."""
    from memstore.store.host import Store

    location, ctx = store_location(db), click.get_current_context()
    store = Store._to_read(location) if only_reads else Store(location, create=create, **options)
    if attribution := ctx.meta.get("attribution"):
        ctx.call_on_close(store.close)  # a bad reason is raised before the caller has the store
        ctx.with_resource(store.attributed(**attribution))
    return store


def open_or_create(db: str | None, rehearse: Callable[[Store], object]) -> Store:
    """Before a store is created, the job is tried on one in memory, so that a bad argument leaves none."""
    from memstore.store.host import Store

    try:
        return open_store(db)
    except NotAStore:
        with Store(":memory:") as trial:
            rehearse(trial)
    return open_store(db, create=True)


def text_or_stdin(text: str) -> str:
    """`-` reads standard input, which keeps a secret out of the shell's history."""
    if text != "-":
        return text
    # Twice the limit, since UTF-16 takes two bytes for each of most characters.
    data = sys.stdin.buffer.read(2 * MAX_MEMORY_BYTES + 1)
    if len(data) > 2 * MAX_MEMORY_BYTES:
        raise InvalidInput("standard input is larger than the limit of 1 MiB")
    return decode_text(data, "standard input").removesuffix("\n").removesuffix("\r")


def echo(*parts: object, err: bool = False) -> None:
    """Print one line, with any control character in it escaped."""
    click.echo(" ".join(map(printable, parts)), err=err)


def echo_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, so that ids can be copied and piped."""
    cells = [list(headings), *(["" if cell is None else printable(cell) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in list(zip(*cells, strict=True))[:-1]]
    for number, row in enumerate(cells):
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False)]
        click.secho("  ".join([*padded, row[-1]]).rstrip(), bold=number == 0 or None)


def cursor_if_cut(listing: Listing[Any, Any]) -> dict[str, Any]:
    return {} if listing.cursor is None else {"cursor": listing.cursor}


def echo_next_page(flag: str, cursor: object) -> None:
    if cursor is not None:
        echo("next page:", flag, cursor)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shorten(text: str, length: int = 100) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


# What no command may write over: a key, a store or a backup. Every path to be written comes here.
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
