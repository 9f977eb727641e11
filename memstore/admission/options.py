"""Check the arguments that a gate and a store share. Light to import: opening a store needs no detector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from memstore.admission.decision import Mode
from memstore.model.errors import ConfigurationError, InvalidInput

if TYPE_CHECKING:
    from memstore.detect.finding import Detector


def parse_mode(mode: object, *, protective: bool = False) -> Mode:
    allowed = [candidate for candidate in Mode if candidate.protective or not protective]
    if mode not in allowed:
        raise ConfigurationError(f"mode must be one of {', '.join(allowed)}")
    return Mode(str(mode))


def check_detectors(detectors: Sequence[Detector]) -> tuple[Detector, ...]:
    if not isinstance(detectors, list | tuple) or not all(map(callable, detectors)):
        raise ConfigurationError("detectors must be a list of callables that take a string and give findings")
    return tuple(detectors)


def saved_name(function: object) -> str:
    """What a store knows a detector or an embedder by."""
    return str(getattr(function, "__name__", type(function).__name__))


def as_batch(memories: object) -> list[Any]:
    if isinstance(memories, Mapping | str | bytes) or not isinstance(memories, Iterable):
        raise InvalidInput("the records must be a list of memories")
    return list(memories)


def check_count(number: object, name: str) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not 0 < number < 2**31:
        raise InvalidInput(f"`{name}` must be a whole number, at least 1")
    return number
