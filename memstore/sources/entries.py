"""What a reader is told of a file, and what it yields.

A reader never raises because of its input. It yields `Unreadable`, and goes on if it can.
"""

from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from memstore.sources import paths
from memstore.sources.fields import TEXT_KEYS
from memstore.sources.offsets import Lines, Region
from memstore.store.configuration import Configuration


class Location(NamedTuple):
    """Where in its source an entry is. `part` is a path within the line or row, such as `results[3]`."""

    line: int | None = None
    table: str | None = None
    row: int | None = None
    part: str = ""
    # In a text file: what the entry was read from, and what it shares with others, such as front matter.
    region: Region | None = None
    shared: tuple[Region, ...] = ()

    @classmethod
    def of(cls, region: Region, *shared: Region, part: str = "") -> "Location":
        return cls(region.line, None, None, part, region, shared)

    @classmethod
    def of_text(cls, text: str, line: int) -> "Location":
        return cls.of(Region(Lines(text, line)))

    def at(self, *steps: str | int, part: str | None = None) -> "Location":
        """The location of what these keys and indexes lead to."""
        part = self.part if part is None else part
        if (region := self.region) is None:
            return self._replace(part=part)
        for step in steps:
            region = region.child(step)
        return Location.of(region, *self.shared, part=part)

    def sharing(self, other: "Location") -> "Location":
        return self._replace(shared=(other.region, *self.shared)) if other.region else self

    def position(self, value: str, before: str = "", skip: int = 0) -> tuple[int, int] | None:
        """The line and column of a value of the entry; see `Region.position`."""
        regions = (self.region, *self.shared) if self.region else ()
        return next(filter(None, (region.position(value, before, skip) for region in regions)), None)

    def lines_with(self, value: str) -> tuple[int, int] | None:
        """The first and last line of the region that holds a value of the entry."""
        if self.region is None:
            return None
        holders = (region for region in (self.region, *self.shared) if region.position(value))
        region = next(holders, self.region) if self.shared else self.region
        return region.lines.line_at(region.start), region.lines.line_at(max(region.end - 1, region.start))


WHOLE_SOURCE = Location()


@dataclass(slots=True)
class SourceRecord:
    """One memory, with the keys and labels of the tool that wrote it."""

    location: Location
    fields: dict[str, Any] = field(repr=False)
    format: str
    # Any object is a memory in this store: if no key holds its text, its keys and values are the text.
    free_form: bool = False
    # What stands above it in a document and may be all that shows it to be a secret, such as a heading.
    context: str = field(default="", repr=False)
    # What the memstore database that holds it has saved.
    configuration: Configuration | None = None


@dataclass(slots=True)
class Passage:
    """Text that is no memory, such as a heading. It is searched for values, but not counted or imported."""

    location: Location
    text: str = field(repr=False)
    id: str | None = field(default=None, repr=False)
    # It was deleted or replaced, and a history or a queue still holds it.
    lingering: bool = False


class Unreadable(NamedTuple):
    """Data that could not be audited. The cause never quotes it."""

    location: Location
    cause: str


class Note(NamedTuple):
    """Something that the user should know about a source, and that fails nothing."""

    message: str


class NotMemory(NamedTuple):
    """The file holds something else. If it is `searched`, a passage follows for each credential in it."""

    reason: str
    searched: bool = False


class Searched(NamedTuple):
    """A record of a transcript was read. Even if it holds no memory and no value, the source is not empty."""

    format: str


Entry = SourceRecord | Passage | Unreadable | Note | NotMemory | Searched


def broken(location: Location, cause: str, text: str) -> list[Entry]:
    """A record that cannot be read is reported, and whatever text it has is still searched."""
    return [Unreadable(location, cause), Passage(location, text)]


def cannot_read(cause: str, *, is_memory: bool = True) -> list[Entry]:
    """Only memory that cannot be read fails an audit. Of another file, the user is told."""
    return [Unreadable(WHOLE_SOURCE, cause)] if is_memory else [NotMemory(cause), Note(cause)]


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    tables: tuple[str, ...] = ()
    # The folded keys that the user said hold the text.
    chosen_keys: tuple[str, ...] = ()
    encoding: str | None = None
    exclude: tuple[str, ...] = ()

    @property
    def text_keys(self) -> tuple[str, ...]:
        """The folded keys or columns that may hold a memory's text, best first."""
        return self.chosen_keys or TEXT_KEYS

    def allows(self, format: str) -> bool:
        return self.format in (None, format)


@dataclass(frozen=True)
class File:
    """What is known of a file before it is opened. Unless it is `named`, its stream can be read twice."""

    name: PurePath
    # None for a pipe, or what an archive holds.
    path: Path | None = None
    # The user named it, or its name or its folder says that it holds memories.
    asked_for: bool = True
    # The user gave it as an argument.
    named: bool = True
    # Its name or its folder suggests that it holds memories.
    hinted: bool = False
    # Prose in it is memory.
    is_notes: bool = False
    kind: paths.Kind | None = None
    in_code_project: bool = False
    # If it is only to be searched for credentials, the reason.
    only_search: str = ""
    modified: float | None = None
    size: int | None = None

    @property
    def may_be_memory(self) -> bool:
        return self.named or not self.only_search

    @property
    def is_expected(self) -> bool:
        """Whether it is likely enough to be memory that failing to read it must fail the audit."""
        return self.may_be_memory and (self.asked_for or self.hinted or not self.in_code_project)
