"""Read CSV and TSV as spreadsheets save them, with any delimiter and with titles above the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from memstore.sources.decoding import MAX_CHARS
from memstore.sources.entries import Entry, Location, Passage, ReadOptions, SourceRecord, Unreadable, broken
from memstore.sources.fields import GOVERNING_KEYS, IDENTITY_KEYS, OWNER_KEYS, first_named, fold, keep_repeats
from memstore.sources.offsets import Escapes, Lines, Region

HEADER_LINES = 30  # A header is looked for in so many.
_DELIMITERS = ",;\t|"
_DOUBLED_QUOTES: Escapes = (re.compile('""'), lambda _: '"')
_KNOWN_COLUMNS = frozenset(chain(OWNER_KEYS, *IDENTITY_KEYS.values(), *GOVERNING_KEYS.values()))
_BAD_QUOTE = "not valid CSV: a quote is not closed, or stands inside a quoted cell"
_COLUMN_NAME = re.compile(r"[^.!?]{0,40}|[\w.]{0,64}")


class Header(NamedTuple):
    row: int
    delimiter: str
    columns: list[str]
    text_column: str


def find_header(lines: list[str], options: ReadOptions) -> Header | None:
    """The row that names a text column. A title may be `Notes`, so the best row wins, not the first."""
    best, best_score = None, (0, 0)
    for index, line in enumerate(lines[:HEADER_LINES]):
        for delimiter in _DELIMITERS:
            cells = [cell.strip() for cell in _split(line[:65536], delimiter)]
            if (text_column := first_named(cells, options.text_keys)) is None:
                continue
            known = sum(fold(cell) in _KNOWN_COLUMNS for cell in cells)
            names = sum(bool(cell and _COLUMN_NAME.fullmatch(cell)) for cell in cells)
            if (known, names) > best_score:
                best, best_score = Header(index, delimiter, cells, text_column), (known, names)
    return best


def looks_like_table(lines: list[str], options: ReadOptions) -> bool:
    """Whether a file that is not called CSV has a header with rows of its width below it."""
    header = find_header(lines, options)
    if header is None or len(header.columns) < 2 or lines[header.row].startswith("|"):
        return False
    rows = _rows(lines[header.row + 1 :], header.delimiter, 0)
    widths = [len(cells) for _, cells, _ in islice(rows, 10) if cells]
    return widths.count(len(header.columns)) > len(widths) / 2


def read_csv(lines: Iterator[str], options: ReadOptions) -> Iterator[Entry]:
    top = list(islice(lines, HEADER_LINES))
    header = find_header(top, options)
    if header is None:
        yield Unreadable(Location(1), "no row names a text column; name it with --text-column")
        yield from as_passages(chain(top, lines))
        return
    yield from as_passages(top[: header.row])
    body = chain(top[header.row + 1 :], lines)
    for number, cells, raw in _rows(body, header.delimiter, header.row + 1):
        row = Lines(raw, number)
        # Quotes are doubled only in a quoted cell.
        location = Location.of(Region(row, escapes=_DOUBLED_QUOTES), Region(row))
        if cells is None:
            yield from broken(location, _BAD_QUOTE, raw)
            continue
        cells = [cell.strip() for cell in cells]
        if len(header.columns) == 1 and len(cells) > 1 and any(cells):
            cells = [raw.strip()]  # A list of sentences has no delimiter, only commas.
        if any(cells[len(header.columns) :]):
            yield from broken(location, "the row has more cells than the header; put the text in quotes", raw)
        elif raw.strip() == "```":
            yield Unreadable(location, "not valid CSV: a code fence")
        elif any(cells) and cells != header.columns:  # Joined exports repeat their header.
            named = enumerate(zip(header.columns, cells, strict=False), 1)
            fields = keep_repeats([(name or f"column {nth}", cell) for nth, (name, cell) in named if cell])
            # An empty cell says nothing, except that an empty text is not a text under another name.
            fields.setdefault(header.text_column, "")
            yield SourceRecord(location, fields, "csv")


def as_passages(lines: Iterable[str]) -> Iterator[Entry]:
    return (Passage(Location.of_text(line, number), line) for number, line in enumerate(lines, 1))


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row with its first line's number and its raw text. A broken row has no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARS))
    source, number = iter(lines), skipped + 1
    taken: list[str] = []
    again: list[str] = []  # Lines to read once more, last first.

    def feed() -> Iterator[str]:
        # An unclosed quote would swallow the rest of the file, so a row may span only so many lines.
        while len(taken) < 2000 and (line := again.pop() if again else next(source, None)) is not None:
            taken.append(line)
            yield line

    while True:
        taken.clear()
        cells: list[str] | None
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True))
        except StopIteration:
            return
        except csv.Error:
            again.extend(reversed(taken[1:]))
            del taken[1:]
            # Balanced quotes with text after them, as in `"Biscuit" is a dog`, leave no doubt about the row.
            cells = None if taken[0].count('"') % 2 else _split(taken[0], delimiter) or None
        yield number, cells, "".join(taken)
        number += len(taken)
