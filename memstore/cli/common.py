"""Commands open their store and print their result through this module."""

from __future__ import annotations

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from memstore.cli import options
from memstore.model.errors import NotAStore
from memstore.terminal import printable

if TYPE_CHECKING:
    from memstore.store.host import Store

Lines = str | Iterable[str] | None  # a line, several, or none


def store_command(name: str | None = None, *, within: Any = click, **attributes: Any) -> Callable[..., Any]:
    """`click.command`, or that of the group `within`, with `--db` and `--format` as the last two options."""
    return options.together(options.format, options.db, within.command(name, **attributes))


def open_store(
    location: str | None = None, *, create: bool = False, only_reads: bool = False, **settings: Any
) -> Store:
    """The store, which is closed when the command ends. What it logs carries `--by` and `--reason`.

    A mistyped path is an error, not a new store. With `only_reads`, an older store is not upgraded.
    """
    from memstore.store.host import Store

    ctx, location = click.get_current_context(), options.store_location() if location is None else location
    store = Store._to_read(location) if only_reads else Store(location, create=create, **settings)
    ctx.call_on_close(store.close)
    if attribution := options.specified({name: options.given(f"--{name}") for name in ("by", "reason")}):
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


class Styled(str):
    """A line with our own colours in it. Any user's text in it has been escaped already."""


def echo(*parts: object, err: bool = False) -> None:
    """Print one line, with any control character in it escaped."""
    click.echo(" ".join(part if isinstance(part, Styled) else printable(part) for part in parts), err=err)


def echo_lines(*parts: Lines) -> None:
    for part in parts:
        for line in [part] if isinstance(part, str) else part or ():
            echo(line)


def show(document: object, *text: Lines, ok: bool = True) -> None:
    """Print `document` under `--format json`, and otherwise the lines of `text`. Exit 1 unless `ok`."""
    if options.wants_json():
        click.echo(json.dumps(document, indent=2, default=_as_dict))
    else:
        echo_lines(*text)
    if not ok:
        sys.exit(1)


def show_page(name: str, page: Any, *text: Lines, flag: str = "--after", terse: bool = False) -> None:
    """Print a page of a listing, and how to ask for the next. If `terse`, the last has no `cursor` key."""
    document = {name: list(page), "cursor": page.cursor}
    onward = None if page.cursor is None else f"next page: {flag} {page.cursor}"
    show(options.specified(document) if terse else document, *text, onward)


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


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shorten(text: str, length: int = 100) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
