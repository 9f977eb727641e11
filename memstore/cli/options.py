"""The options that commands share, and the reading and checking of what a user gives them.

The options that most commands take (`--db`, `--format`, `--by` and `--reason`) are not passed to them.
Their values are kept in click's context, where `given` finds them. So it does not matter whether one is
given before or after the name of a subcommand.
"""

# ruff: noqa: PTH110, PTH111, PTH113, PTH121, PTH123

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from memstore.files import decode_text
from memstore.model.errors import InvalidInput, WrongKey
from memstore.model.limits import MAX_MEMORY_BYTES
from memstore.model.namespaces import check_name
from memstore.model.times import parse_time

Decorator = Callable[[Any], Any]

PROTECTIVE_MODES = ("enforce", "repair", "quarantine")
MODES = (*PROTECTIVE_MODES, "shadow", "off")
PATH = click.Path(path_type=Path)
flag = partial(click.option, is_flag=True)


def repeatable(*names: str, help: str, **attributes: Any) -> Decorator:
    return click.option(*names, multiple=True, help=f"{help} Repeatable.", **attributes)


def field(short: str, name: str, **attributes: Any) -> Decorator:
    """The option for a field, under a short flag and under the field's own name."""
    return click.option(short, "--" + name.replace("_", "-"), name, **attributes)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator. The help lists them in this order."""
    return lambda function: reduce(lambda inner, outer: outer(inner), reversed(decorators), function)


def kept_in_context(name: str, **attributes: Any) -> Decorator:
    def keep(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
        if value is not None:
            ctx.meta[name] = check_name(value, name) if name == "--by" else value

    return click.option(name, expose_value=False, callback=keep, **attributes)


def given(name: str) -> str | None:
    return click.get_current_context().meta.get(name)


# Eager, so that the store is known when another option's file is checked against it.
db = kept_in_context(
    "--db", metavar="PATH_OR_URL", is_eager=True, help="The store. Default: MEMSTORE_DB, else memstore.db."
)
format = kept_in_context("--format", type=click.Choice(["table", "json"]), help="Default: table.")
by = kept_in_context("--by", metavar="NAME", help="Who does this, for the log.")
by_and_reason = together(by, kept_in_context("--reason", help="Why, for the log."))
namespace = click.option("--namespace", metavar="NS", help="Default: default.")
memory = together(click.argument("memory_id", metavar="ID"), namespace)
tree = click.option("--namespace", metavar="NS", default="/", help="This and those below. Default: all.")
rules = repeatable("--rules", metavar="PACK_OR_PATH", help="`strict`, `cautious`, a rule file or a folder.")
version = click.option("--expected-version", type=int, help="Fail if the memory is at another version.")
reading = together(
    click.option("--encoding", metavar="NAME", help="For text that is not Unicode, such as cp1252."),
    repeatable("--exclude", metavar="GLOB", help="Leave out these files or folders."),
)


def store_location() -> str:
    """`--db`; else `MEMSTORE_DB`; else `memstore.db`."""
    named = given("--db")
    return named if named is not None else os.environ.get("MEMSTORE_DB") or "memstore.db"


def wants_json() -> bool:
    return given("--format") == "json"


def specified(flags: dict[str, Any]) -> dict[str, Any]:
    """Without the options that the user left out."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_moment(text: str, name: str, *, ago: bool) -> datetime:
    """An ISO 8601 time, or a span before or after now."""
    with suppress(OverflowError):
        if span := re.fullmatch(r"([0-9]{1,6})([smhd])", text):
            return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])}) * (-1 if ago else 1)
    try:
        return parse_time(text, name)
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
