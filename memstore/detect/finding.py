"""What a detector reports (where and what kind, never the value), and the detectors that a user can add."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum


class Extent(StrEnum):
    """What a finding's span covers, and so what is withheld."""

    VALUE = "value"  # exactly the value
    UNSURE = "unsure"  # a passage with a value somewhere in it; all of it is withheld
    NO_VALUE = "no_value"  # a sensitive procedure or instruction, which stays readable


@dataclass(frozen=True, slots=True)
class Finding:
    detector: str
    sensitivity: str
    span: tuple[int, int]
    extent: Extent = Extent.VALUE
    confidence: float = 1.0
    field: str = "text"
    # Every kind of personal data that it may be. A reader needs them all; with none, all five.
    kinds: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CustomPattern:
    """A user's pattern. It marks its group `value` if it has one, and otherwise the whole match."""

    id: str
    sensitivity: str
    regex: str
    extent: Extent = Extent.VALUE


Detector = Callable[[str], Iterable[Finding]]
