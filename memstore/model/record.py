"""A memory as the gate and the database hold it, with its real values. It is never handed to a caller."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from memstore.model.actions import POLICY_TYPES, RETIRED_STATUSES
from memstore.model.errors import InvalidInput
from memstore.model.namespaces import ancestors
from memstore.model.origins import NO_TRAIL, Proposal, Trail

HOST = "host"
IMPORT = "import"
# All that a past version says once a retention period has ended it.
ERASED_TEXT = "[erased]"

# The keys and indexes down to a string. One that ends in None names a key itself, not the value under it.
Path = tuple[str | int | None, ...]
Hold = Literal["write", "edit", "rescan"]


class Span(NamedTuple):
    """A stretch that is withheld, in one of a memory's strings."""

    path: Path
    start: int
    end: int
    sensitivity: str
    # "value": exactly a value. "unsure": a passage that a detector says holds one.
    # "declared": a whole field, because the writer declared a value that no detector located.
    extent: Literal["value", "unsure", "declared"]
    # One of `PII_KINDS`, if a detector could tell. Without one, it needs a clearance for all five.
    # What may be of two kinds has a span for each.
    kind: str = ""
    # A random id, from which the value's ref is made. It lasts across edits, and is empty until stored.
    tag: str = ""

    def is_shown_to(self, clearance: Collection[str]) -> bool:
        return self.sensitivity in clearance or f"{self.sensitivity}:{self.kind}" in clearance


def distinct(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Drop repeats. Of two spans that differ only in tag the first stays, so list stored ones first."""
    first: dict[tuple[Any, ...], Span] = {}
    for span in spans:
        first.setdefault(span[:-1], span)
    return tuple(first.values())


def with_tags(spans: Iterable[Span], salt: str) -> tuple[Span, ...]:
    """Tag the spans that lack one. Tags derive from the version's salt, so rows of format 1 get them too."""

    def tag(at: int) -> str:
        return hashlib.blake2b(f"{salt} {at}".encode(), digest_size=8).hexdigest()

    return tuple(span if span.tag else span._replace(tag=tag(at)) for at, span in enumerate(spans))


class Waiver(NamedTuple):
    """The host has declared one class a false alarm in one string, which the digest names."""

    sensitivity: str
    digest: str


@dataclass(slots=True, repr=False)
class Record:
    """One version of a memory. `fields` omits `id`, `namespace` and whatever is at its default.

    Change one only by `replace`. It is not `frozen`, since that makes each record four times slower to build.
    """

    namespace: str
    id: str
    fields: dict[str, Any]
    writer: str = HOST
    classes: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    # Rules with the effect `quarantine` that a review has answered for this content.
    approved_rules: tuple[str, ...] = ()
    hold: Hold | None = None
    # The fields that a repair set, each with what the writer had given (None for nothing), to undo it.
    repair: dict[str, Any] | None = None
    # Who set its status from outside: the writer of the memory that superseded it, or the host in a review.
    retired_by: str | None = None
    # Its id or namespace may hold a value, so neither goes in the log.
    anonymous: bool = False
    # The name of the run that wrote it; and the step at which that run, or one that retired it, did so.
    run: str | None = None
    step: str = ""
    # Leads to what had been read by every run that has had a hand in it.
    trail: Trail = NO_TRAIL
    endorsed: bool = False
    proposes: Proposal | None = None
    version: int = 1
    created_at: float = 0.0
    updated_at: float = 0.0
    # Makes the digest in the log useless once the record is erased.
    salt: str = ""
    # Numbers that the database gives: one for the memory, one for the row that holds this version.
    ref: int = 0
    doc: int = field(default=0, compare=False)
    # When its namespace's retention period ends it. Derived as it is read or written, and not stored.
    retained_until: float | None = field(default=None, compare=False)
    # Set as it is read, if it has more origins than `trail` holds: it gives all that lie behind a step.
    origins_behind: Callable[[str], tuple[str, ...]] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """What to call it in a message."""
        return f"number {self.ref}" if self.anonymous else self.id

    @property
    def is_policy(self) -> bool:
        return self.writer == HOST and self.fields.get("memory_type") in POLICY_TYPES

    @property
    def is_trusted(self) -> bool:
        """A policy is the host's own word, wherever its text came from."""
        return not self.trail.origins or self.endorsed or self.is_policy

    @property
    def is_out_of_use(self) -> bool:
        """Retired, and not just a key-value item that its writer archived to keep it out of queries."""
        return self.is_retired and (bool(self.retired_by) or self.fields.get("memory_type") != "keyed_value")

    @property
    def is_undone(self) -> bool:
        """It came of a run, and the host has archived it, as `undo` does."""
        is_of_run = bool(self.run or self.trail.origins)
        return is_of_run and self.retired_by == HOST and self.fields.get("status") == "archived"

    @property
    def is_only_proposal(self) -> bool:
        """A proposed edit or forgetting is nothing without its memory. A proposed successor is a note too."""
        return self.proposes is not None and self.proposes.change != "supersede"

    @property
    def expires_at(self) -> float | None:
        """The earlier of its writer's expiry and the end of its retention."""
        if (moment := self.fields.get("expires_at")) is None:
            return self.retained_until
        own = datetime.fromisoformat(moment).timestamp()
        return own if self.retained_until is None else min(own, self.retained_until)

    def blanked(self) -> "Record":
        """The record with its content erased. It keeps its number and its place in a supersession."""
        fields = {name: value for name, value in self.fields.items() if name in ("status", "supersedes")}
        return replace(
            self, fields={**fields, "text": ERASED_TEXT}, classes=(), spans=(), waivers=(), repair=None
        )

    @property
    def is_blank(self) -> bool:
        return self.fields["text"] == ERASED_TEXT and self.fields.keys() <= {"text", "status", "supersedes"}

    @property
    def is_retired(self) -> bool:
        return self.fields.get("status") in RETIRED_STATUSES

    @property
    def is_current(self) -> bool:
        """Not held, superseded or archived. It may still have expired."""
        return self.hold is None and not self.is_retired

    @property
    def is_withheld_whole(self) -> bool:
        return any(span.extent == "declared" for span in self.spans)

    def is_open_to(self, writer: str) -> bool:
        """Only the host changes, supersedes or forgets what the host wrote."""
        return writer == HOST or self.writer != HOST

    def is_past_retention(self, now: float) -> bool:
        return self.retained_until is not None and now >= self.retained_until

    def has_expired(self, now: float) -> bool:
        expires_at = self.expires_at
        return expires_at is not None and now >= expires_at

    def is_live(self, now: float) -> bool:
        return self.is_current and not self.has_expired(now)


# The bounds of a retention period, which is how long a namespace keeps what is written in it.
_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=36_525)


def check_period(period: object) -> int:
    """In whole seconds. A bare number is refused: taken in the wrong unit, it would erase everything."""
    if not isinstance(period, timedelta) or not _SHORTEST <= period <= _LONGEST:
        raise InvalidInput("a retention period must be a timedelta, from a second to 100 years")
    return period // _SHORTEST


def period_in(periods: Mapping[str, int], namespace: str) -> int | None:
    """The retention period that applies: the shortest of the namespace's own and those above it."""
    return min(filter(None, map(periods.get, (*ancestors(namespace), namespace))), default=None)


def with_deadline(periods: Mapping[str, int], record: Record) -> Record:
    """Set `retained_until` in place, on a record that was just made and that nobody else holds yet.

    Retention never erases a policy that is in force, or a held edit that may stand in front of one.
    """
    period = period_in(periods, record.namespace) if periods else None
    may_bind = (record.is_policy and not record.is_retired) or (
        record.writer == HOST and record.hold in ("edit", "rescan")
    )
    record.retained_until = None if period is None or may_bind else record.updated_at + period
    return record
