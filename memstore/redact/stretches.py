"""Parts of a piece's text that hold a value, or may."""

from collections.abc import Iterable
from typing import NamedTuple

from memstore.admission.repeats import Value
from memstore.classes import by_precedence
from memstore.redact.pieces import Piece
from memstore.values.spans import overlapping


class Stretch(NamedTuple):
    start: int
    end: int
    sensitivity: str
    kind: str = ""
    unsure: bool = False


def value_at(piece: Piece, stretch: Stretch) -> Value:
    text = piece.text[stretch.start : stretch.end]
    return Value(text, stretch.sensitivity, "unsure" if stretch.unsure else "value", stretch.kind)


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    """In order. Those that overlap become one, which needs the clearance of the most guarded."""
    return [
        Stretch(
            start,
            end,
            by_precedence(one.sensitivity for one in group)[0],
            group[0].kind if len({one[2:4] for one in group}) == 1 else "",
            any(one.unsure for one in group),
        )
        for start, end, group in overlapping(stretches, lambda one: one[:2])
    ]
