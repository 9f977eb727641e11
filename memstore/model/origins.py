"""Where a memory came from: what its run had read from outside, and what such a run may only propose."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple

# A record holds only its latest origins, so that it stays small however much its run has read.
LATEST = 20
# These fields act on the memory that has them, so a proposed edit keeps its changes to them apart.
ACTING_FIELDS = ("status", "pinned", "supersedes", "expires_at")


class Trail(NamedTuple):
    """A point in what runs have read. storage/runs.py has the steps that lead to it."""

    step: str = ""
    # The latest origins up to that step. One more than `LATEST` says that there may be others.
    origins: tuple[str, ...] = ()


NO_TRAIL = Trail()


def latest(origins: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(origins))[-LATEST - 1 :]


def origins_of(trail: Trail, look_up: Callable[[str], tuple[str, ...]] | None) -> Sequence[str]:
    if look_up and len(trail.origins) > LATEST:
        return ManyOrigins(trail, partial(look_up, trail.step))
    return trail.origins


class ManyOrigins(Sequence[str]):
    """More origins than a record holds. They are read from the store when they are first asked for."""

    def __init__(self, trail: Trail, look_up: Callable[[], tuple[str, ...]]) -> None:
        self.trail, self._all = trail, cache(look_up)

    def __getitem__(self, index: Any) -> Any:
        return self._all()[index]

    def __len__(self) -> int:
        return len(self._all())

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return self.trail == other.trail if isinstance(other, ManyOrigins) else self._all() == other

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._all(),)

    def to_json(self) -> list[str]:
        return abridged(self)


def abridged(origins: Sequence[str], most: int = LATEST) -> list[str]:
    """The latest of them for a reader, after "..." if there are more. It reads nothing from the store."""
    known = origins.trail.origins if isinstance(origins, ManyOrigins) else origins
    return ["...", *known[-most:]] if len(known) > most else list(known)


class Proposal(NamedTuple):
    """What an untrusted run asked to have done to a memory of the same namespace, and was not allowed to."""

    change: Literal["edit", "supersede", "forget"]
    id: str
    # When that memory had last changed, to notice that it has changed again.
    as_of: float = 0.0
    # What an edit changes of `ACTING_FIELDS`. The proposal's own fields say the rest.
    fields: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return {"change": self.change, "id": self.id, **({"fields": self.fields} if self.fields else {})}
