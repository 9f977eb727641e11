"""Commands open their store, print their result and check the files that they write through this module.

The options that most commands take (`--db`, `--format`, `--by` and `--reason`) are not passed to them.
Their values are kept in click's context, where `open_store` and `show` find them. So it does not matter
whether one is given before or after the name of a subcommand.
"""

# ruff: noqa: PTH110, PTH111, PTH113, PTH121, PTH123

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from functools import reduce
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

Decorator = Callable[[Any], Any]

PROTECTIVE_MODES = ("enforce", "repair", "quarantine")
MODES = (*PROTECTIVE_MODES, "shadow", "off")
PATH = click.Path(path_type=Path)


# Options
def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator. The help lists them in this order."""
    return lambda function: reduce(lambda inner, outer: outer(inner), reversed(decorators), function)


def kept_in_context(flag: str, **attributes: Any) -> Decorator:
    def keep(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
        if value is not None:
            ctx.meta[flag] = check_name(value, flag) if flag == "--by" else value

    return click.option(flag, expose_value=False, callback=keep, **attributes)


def _given(flag: str) -> str | None:
    return click.get_current_context().meta.get(flag)


# Eager, so that the store is known when another option's file is checked against it.
db_option = kept_in_context(
    "--db", metavar="PATH_OR_URL", is_eager=True, help="The store. Default: MEMSTORE_DB, else memstore.db."
)
format_option = kept_in_context("--format", type=click.Choice(["table", "json"]), help="Default: table.")
by_option = kept_in_context("--by", metavar="NAME", help="Who does this, for the log.")
by_and_reason = options(by_option, kept_in_context("--reason", help="Why, for the log."))
id_argument = click.argument("memory_id", metavar="ID")
namespace_option = click.option("--namespace", metavar="NS", help="Default: default.")
tree_option = click.option(
    "--namespace", metavar="NS", default="/", help="This and those below. Default: all."
)
rules_option = click.option(
    "--rules",
    multiple=True,
    metavar="PACK_OR_PATH",
    help="`strict`, `cautious`, a rule file or a folder. Repeatable.",
)


def store_command(name: str | None = None, *, within: Any = click) -> Callable[..., click.Command]:
    """`click.command`, or that of the group `within`, with `--db` and `--format` as the last two options."""
    return lambda function: format_option(db_option(within.command(name)(function)))


def specified(flags: dict[str, Any]) -> dict[str, Any]:
    """Without the options that the user left out."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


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


def text_or_stdin(text: str) -> str:
    """`-` reads standard input, which keeps a secret out of the shell's history."""
    if text != "-":
        return text
    # Twice the limit, since UTF-16 takes two bytes for each of most characters.
    data = sys.stdin.buffer.read(2 * MAX_MEMORY_BYTES + 1)
    if len(data) > 2 * MAX_MEMORY_BYTES:
        raise InvalidInput("standard input is larger than the limit of 1 MiB")
    return decode_text(data, "standard input").removesuffix("\n").removesuffix("\r")


# The store
def store_location() -> str:
    """`--db`; else `MEMSTORE_DB`; else `memstore.db`."""
    given = _given("--db")
    return given if given is not None else os.environ.get("MEMSTORE_DB") or "memstore.db"


def has_store() -> bool:
    """False if the user named no store, and the default file does not exist."""
    return _given("--db") is not None or store_location() != "memstore.db" or os.path.exists("memstore.db")


def open_store(
    location: str | None = None, *, create: bool = False, only_reads: bool = False, **settings: Any
) -> Store:
    """The store, which is closed when the command ends. What it logs carries `--by` and `--reason`.

    A mistyped path is an error, not a new store. With `only_reads`, an older store is not upgraded.
    """
    from memstore.store.host import Store

    ctx, location = click.get_current_context(), store_location() if location is None else location
    store = Store._to_read(location) if only_reads else Store(location, create=create, **settings)
    ctx.call_on_close(store.close)
    if attribution := specified({"by": _given("--by"), "reason": _given("--reason")}):
        ctx.with_resource(store.attributed(**attribution))
    return store


def open_or_create(rehearse: Callable[[Store], object]) -> Store:
    """Before a store is created, the job is tried on one in memory, so that a bad argument leaves none."""
    from memstore.store.host import Store

    try:
        return open_store()
    except NotAStore:
        with Store(":memory:") as trial:
            rehearse(trial)
    return open_store(create=True)


# Output
class Styled(str):
    """A line with our own colours in it. Any user's text in it has been escaped already."""


def echo(*parts: object, err: bool = False) -> None:
    """Print one line, with any control character in it escaped."""
    click.echo(" ".join(part if isinstance(part, Styled) else printable(part) for part in parts), err=err)


def echo_lines(*parts: str | Iterable[str] | None) -> None:
    """Each part is a line, several lines, or None for none."""
    for part in parts:
        for line in [part] if isinstance(part, str) else part or ():
            echo(line)


def wants_json() -> bool:
    return _given("--format") == "json"


def show(document: object, *text: str | Iterable[str] | None, ok: bool = True) -> None:
    """Print `document` under `--format json`, and otherwise the lines of `text`. Exit 1 unless `ok`."""
    if wants_json():
        click.echo(json.dumps(document, indent=2, default=_as_dict))
    else:
        echo_lines(*text)
    if not ok:
        sys.exit(1)


def _as_dict(result: Any) -> Any:
    return result.to_dict() if hasattr(result, "to_dict") else asdict(result)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligned columns that are never cut or wrapped, so that ids can be copied and piped."""
    cells = [list(headings), *(["" if cell is None else printable(cell) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in list(zip(*cells, strict=True))[:-1]]
    for number, row in enumerate(cells):
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False)]
        line = "  ".join([*padded, row[-1]]).rstrip()
        yield line if number else Styled(click.style(line, bold=True))


def next_page(flag: str, cursor: object) -> str | None:
    return None if cursor is None else f"next page: {flag} {cursor}"


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shorten(text: str, length: int = 100) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


# Files that a command writes. None may replace a key, a store or a backup.
_SIDE_FILES = ("-wal", "-shm", "-journal")
_SIDE_FILE = re.compile(f"({'|'.join(_SIDE_FILES)})$", re.IGNORECASE)
_PRIVATE_KEY = re.compile(rb"-+BEGIN [A-Z ]*PRIVATE KEY")


def guard_output(ctx: click.Context, _: click.Parameter, path: Path | str | None) -> Path | str | None:
    """The callback of an option or argument that names a file to write."""
    if path is not None:
        uses_store = any(parameter.name == "db" for parameter in ctx.command.params)
        refuse_protected(path, store_location() if uses_store else None)
    return path


def refuse_protected(path: Path | str, store: str | None = None) -> None:
    """`store` is where the store in use is, or will be. Any other store is recognised by its content."""
    # Some writers expand `~` and some do not.
    for file in {os.path.realpath(path), _resolved(path)}:
        if store and any(_same(file, _resolved(store) + suffix) for suffix in ("", *_SIDE_FILES)):
            what = "the store itself, or a part of it"
        elif any(_head(name).startswith(b"SQLite format 3\0") for name in (file, _SIDE_FILE.sub("", file))):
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


def _head(file: str) -> bytes:
    if not os.path.isfile(file):
        return b""
    with open(file, "rb") as stream:
        return stream.read(64)


def _is_key(file: str) -> bool:
    """Judged by content: the key in use may have come from MEMSTORE_KEY, and an old key opens backups."""
    from memstore.storage.cipher import read_key

    with suppress(WrongKey):
        return bool((head := _head(file)) and (_PRIVATE_KEY.match(head) or read_key(Path(file))))
    return False


def write_private_file(file: Path, text: str) -> None:
    """A new file that only its owner can read."""
    with os.fdopen(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
