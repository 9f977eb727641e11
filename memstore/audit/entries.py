"""What a reader yields. A reader never raises because of its input: it yields `Unreadable`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from memstore.audit.names import TEXT_KEYS

if TYPE_CHECKING:
    from memstore.store.core.configuration import Configuration


@dataclass(frozen=True, slots=True)
class Place:
    """Where in its source an entry is. `part` is a path within the line or row, such as `results[3]`."""

    line: int | None = None
    table: str | None = None
    row: int | None = None
    part: str = ""


WHOLE_SOURCE = Place()


@dataclass(slots=True, repr=False, eq=False)
class Written:
    """Lines as their file has them, in which a value's own line and column are found."""

    lines: list[str]
    first_line: int

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """It may be a whole file, and a worker process has no use for it."""
        return type(None), ()


@dataclass(slots=True)
class SourceRecord:
    """One memory, in its writer's vocabulary."""

    place: Place
    fields: dict[str, Any] = field(repr=False)
    format: str
    # Any object is a memory in this store: if no key holds its text, its keys and values are the text.
    free_form: bool = False
    # What stands above it in a document and may be all that shows it to be a secret, such as a heading.
    context: str = field(default="", repr=False)
    # What the memstore database that holds it has saved.
    configuration: "Configuration | None" = None
    written: Written | None = field(default=None, compare=False, kw_only=True)


@dataclass(slots=True)
class Passage:
    """Text that is no memory, such as a heading. It is searched for values, but not counted or imported."""

    place: Place
    text: str = field(repr=False)
    id: str | None = field(default=None, repr=False)
    # It was deleted or replaced, and a history or a queue still holds it.
    lingering: bool = False
    written: Written | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Data that could not be audited. The cause never quotes it."""

    place: Place
    cause: str


@dataclass(frozen=True, slots=True)
class Note:
    """Something that the user should know about a source, and that fails nothing."""

    message: str


@dataclass(frozen=True, slots=True)
class NotMemory:
    """The file holds something else. If it is `searched`, a passage follows for each credential in it."""

    reason: str
    searched: bool = False


Entry = SourceRecord | Passage | Unreadable | Note | NotMemory


def cannot_read(cause: str, *, is_memory: bool) -> list[Entry]:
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
