"""What the store's verbs return, other than decisions, memories and recalls."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from memstore.admission.decision import MARKER, SCHEMA, Decision, Outcome
from memstore.model.actions import Action
from memstore.model.errors import AdmissionRefused, InvalidInput, InvalidMemory
from memstore.model.fields import StoredMemory
from memstore.model.plain import Plain

T = TypeVar("T")
Cursor = TypeVar("Cursor")

# A ticket names one stored version of a held memory. Anything else that `answer_many` gets is a request's id.
TICKET_PREFIX = "held-"


class Listing(list[T], Generic[T, Cursor]):
    """A list that its limit may have cut. Then `cursor` says where the next goes on; else it is None."""

    def __init__(self, items: Iterable[T] = (), cursor: Cursor | None = None) -> None:
        super().__init__(items)
        self.cursor = cursor


def paged(
    fetch: Callable[[int], Iterable[T]], limit: int, cursor_of: Callable[[T], Cursor]
) -> Listing[T, Cursor]:
    """`fetch` is asked for one more than the limit, which shows whether there is a next page."""
    items = list(islice(fetch(limit + 1), limit + 1))
    return Listing(items[:limit], cursor_of(items[limit - 1]) if len(items) > limit else None)


def queue_position(cursor: object, verb: str) -> tuple[int, int]:
    """Read the cursor of a listing that runs oldest first. None is the start."""
    if cursor is None:
        return 0, 0
    match = re.fullmatch(r"(?:([0-9]{0,18})\.)?([0-9]{1,18})", cursor) if isinstance(cursor, str) else None
    if match is None:
        raise InvalidInput(f"`after` is not a cursor that `{verb}` returned in this order")
    return int(match[1] or 0), int(match[2])


@dataclass(frozen=True, slots=True)
class Page:
    """Pass `cursor` back for the next page. It is None on the last one."""

    items: list[StoredMemory]
    cursor: str | None

    def __iter__(self) -> Iterator[StoredMemory]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True, slots=True)
class Place:
    """What holds a value, or was left by an erasure or an undo. `why` is for a person, and quotes nothing.

    The `id` of a role profile is its agent's name, and that of a call its place in the log. A database's old
    `pages` have none; nor has `unchecked`, which stands for a search that failed.
    """

    kind: Literal[
        "request",
        "grant",
        "policy",
        "role",
        "issuer",
        "waiver",
        "pages",
        "unchecked",
        "memory",
        "call",
        "proposal",
    ]
    id: str
    namespace: str
    why: str


@dataclass(frozen=True, slots=True, eq=False)
class Found:
    """The memories that hold a value, in a sequence. `elsewhere` is each other place that does.

    It is false, and equal to `[]`, only if nothing at all holds the value.
    """

    memories: list[StoredMemory]
    elsewhere: tuple[Place, ...]

    def __iter__(self) -> Iterator[StoredMemory]:
        return iter(self.memories)

    def __len__(self) -> int:
        return len(self.memories)

    def __getitem__(self, index: int) -> StoredMemory:
        return self.memories[index]

    def __bool__(self) -> bool:
        return bool(self.memories or self.elsewhere)

    def __eq__(self, other: object) -> bool:
        theirs = (other.memories, other.elsewhere) if isinstance(other, Found) else (other, ())
        return (self.memories, self.elsewhere) == theirs


@dataclass(frozen=True, slots=True)
class Erasure:
    """`count` is of memories. `complete` is False if anything is `left`."""

    count: int
    complete: bool
    requests: int = 0
    grants: int = 0
    left: tuple[Place, ...] = ()

    @property
    def proposed(self) -> str | None:
        """If an untrusted run asked, and nothing was erased: the id of the proposal that was kept instead."""
        return next((place.id for place in self.left if place.kind == "proposal"), None)


@dataclass(frozen=True, slots=True)
class TakenBack:
    """A memory that an undo changed. A `rollback` to `version` reverses that."""

    id: str
    namespace: str
    version: int
    # `archived` if it was added, or `restored` to what it was before.
    effect: str


@dataclass(frozen=True, slots=True)
class Undo(Plain):
    """What went back, and what did not."""

    taken_back: tuple[TakenBack, ...]
    left: tuple[Place, ...]


@dataclass(frozen=True, slots=True)
class OriginCount(Plain):
    """An origin, how many runs read it themselves, and how many live memories have it or one below it."""

    origin: str
    runs: int
    memories: int


@dataclass(frozen=True, slots=True)
class Standing(Plain):
    """What an agent with no clearance gets of a memory. It has an `action` only while it is live."""

    # `live`, `held`, `superseded`, `archived` or `expired`.
    state: str
    action: Action | None
    withheld: bool


class Queued(NamedTuple):
    """A held memory or a waiting call, whose ticket is its request's id."""

    ticket: str
    is_call: bool
    namespace: str
    classes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class HeldMemory:
    """A memory that awaits review, why, and what approving it would do."""

    memory: StoredMemory
    decision: Decision
    # What `approve` with no edits would answer: admitted as it is, repaired with its `fix`, or refused.
    on_approval: Decision | None = None
    once_approved: Standing | None = None
    # For a held edit, the version that approving would replace, and rejecting would bring back.
    before: StoredMemory | None = None
    # The memory that approving would retire.
    supersedes: StoredMemory | None = None
    # Names just what was listed, for `answer_many`: not a later version, nor a new memory with the same id.
    ticket: str = ""
    # Pass it as `after` for the next page.
    cursor: str = ""

    @property
    def id(self) -> str:
        return self.memory.id

    @property
    def namespace(self) -> str:
        return self.memory.namespace

    def to_dict(self) -> dict[str, Any]:
        # The memory has a `supersedes` of its own, which is the id that its writer gave.
        parts = {
            "decision": self.decision,
            "on_approval": self.on_approval,
            "once_approved": self.once_approved,
            "before": self.before,
        }
        return {
            **self.memory.to_dict(),
            **{name: part and part.to_dict() for name, part in parts.items()},
            "would_supersede": self.supersedes and self.supersedes.to_dict(),
            "ticket": self.ticket,
            "cursor": self.cursor,
        }


@dataclass(frozen=True, slots=True)
class Answered(Plain):
    """What became of one item of `answer_many`. A stale ticket, given by itself, has no `id`."""

    ticket: str
    id: str | None
    namespace: str | None
    # `approved`, `rejected` or `waived`; or `stale` or `failed`, and then nothing has changed.
    outcome: str
    message: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome not in ("stale", "failed")


@dataclass(frozen=True, slots=True)
class OutcomeCount(Plain):
    """How many log entries of one kind there are in the hour or day that begins at `start`."""

    start: datetime
    event: str
    outcome: str | None
    # For a write that `shadow` let in and `enforce` would not have: `refused` or `quarantined`.
    would_be: str | None
    actor: str
    classes: tuple[str, ...]
    count: int


@dataclass(frozen=True, slots=True)
class Waiting:
    """The request that a guarded call needs approved. `is_new` if asking filed it."""

    request_id: str
    is_new: bool


@dataclass(frozen=True, slots=True)
class Lifted:
    """A memory, and the classes that `rescan(lift=True)` took from it."""

    id: str
    namespace: str
    classes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Rescan:
    scanned: int
    # Memories that gained a class or a withheld value, or were quarantined.
    changed: int
    quarantined: int
    lifted: tuple[Lifted, ...] = ()


@dataclass(frozen=True, slots=True)
class Verification:
    problems: list[str]
    # Save this somewhere else, and pass it to a later `verify`.
    head: str
    entries: int
    memories: int

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def raise_if_refused(decision: Decision) -> Decision:
    if decision.outcome is not Outcome.REFUSED:
        return decision
    malformed = decision.violations[0].rule in (SCHEMA, MARKER)
    raise (InvalidMemory if malformed else AdmissionRefused)(decision)
