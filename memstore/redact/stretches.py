"""Parts of a piece's text that hold a value, or may."""

from collections.abc import Iterable
from typing import NamedTuple

from memstore.admission.repeats import Value
from memstore.classes import by_precedence
from memstore.redact.pieces import Piece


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
    result: list[Stretch] = []
    for one in sorted(stretches):
        if result and one.start < result[-1].end:
            last = result.pop()
            one = Stretch(
                last.start,
                max(last.end, one.end),
                by_precedence([last.sensitivity, one.sensitivity])[0],
                one.kind if one[2:4] == last[2:4] else "",
                last.unsure or one.unsure,
            )
        result.append(one)
    return result


def replaced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """`edits` are in order, and do not overlap."""
    parts, done = [], 0
    for start, end, new in edits:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
