"""The comparisons as SVG: a bar from each peer's time to memstore's, on a scale of ratios."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.performance.tables import number, relative
from benchmarks.performance.timing import Comparison

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 860, 270, 730, 100, 38
_SLOWEST, _FASTEST = 1 / 40, 400
_TICKS = {0.1: "10× slower", 1: "the same", 10: "10× faster", 100: "100× faster"}
_INK, _MUTED, _GRID = "#1f2328", "#59636e", "#e3e7eb"
_MET, _MISSED, _UNTARGETED = "#0072b2", "#d55e00", "#9aa4ae"


def _x(speedup: float) -> float:
    share = math.log(speedup / _SLOWEST) / math.log(_FASTEST / _SLOWEST)
    return round(_LEFT + (_RIGHT - _LEFT) * min(max(share, 0), 1), 1)


def _text(x: float, y: float, words: str, *, size: int = 13, fill: str = _INK, anchor: str = "start") -> str:
    style = f'font-size="{size}" fill="{fill}" text-anchor="{anchor}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(words.replace("`", ""))}</text>'


def _line(x: float, top: float, bottom: float, colour: str, width: float = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def _bar(left: float, right: float, middle: float, colour: str) -> str:
    return (
        f'<rect x="{left}" y="{middle - 7}" width="{max(right - left, 1):.1f}" height="14" fill="{colour}"/>'
    )


def _row(row: Comparison, y: float) -> Iterator[str]:
    yield _text(20, y - 2, row.work)
    yield _text(20, y + 12, f"beside {row.beside}", size=11, fill=_MUTED)
    colour = _UNTARGETED if row.target is None else _MET if row.ratio <= row.target else _MISSED
    yield _bar(*sorted([_x(1), _x(1 / row.ratio)]), y, colour)
    if row.target is not None:
        yield _line(_x(1 / row.target), y - 12, y + 12, _INK, 2.5)
    yield _text(_WIDTH - 20, y - 2, relative(row.ratio), anchor="end")
    times = f"{number(row.ours.median)} ms against {number(row.theirs.median)}"
    yield _text(_WIDTH - 20, y + 12, times, size=11, fill=_MUTED, anchor="end")


def _legend(y: float) -> Iterator[str]:
    yield _line(27, y - 9, y + 9, _INK, 2.5) + _text(40, y + 4, "target", size=12)
    for x, colour, label in ((100, _MET, "met"), (170, _MISSED, "missed"), (260, _UNTARGETED, "no target")):
        yield _bar(x, x + 14, y, colour) + _text(x + 20, y + 4, label, size=12)


def chart(rows: Sequence[Comparison]) -> str:
    title = "memstore's median time, with detection on, beside each peer's"
    bottom = _TOP + _ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 16}" '
        f'viewBox="0 0 {_WIDTH} {bottom + 16}" font-family="Helvetica, Arial, sans-serif" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{bottom + 16}" rx="8" fill="#fff"/>',
        _text(20, 30, title, size=16),
        *_legend(54),
    ]
    for speedup, label in _TICKS.items():
        parts.append(_line(_x(speedup), _TOP, bottom, _MUTED if speedup == 1 else _GRID))
        parts.append(_text(_x(speedup), _TOP - 8, label, size=12, fill=_MUTED, anchor="middle"))
    for index, row in enumerate(rows):
        parts += _row(row, _TOP + _ROW * (index + 0.5))
    return "\n".join([*parts, "</svg>", ""])
