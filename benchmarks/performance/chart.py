"""The comparisons as SVG: a bar from each peer's time to memstore's, on a scale of ratios."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.performance.tables import number, relative
from benchmarks.performance.timing import Comparison

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 860, 270, 730, 70, 38
_SLOWEST, _FASTEST = 1 / 40, 400
_TICKS = {0.1: "10× slower", 1: "the same", 10: "10× faster", 100: "100× faster"}
_INK, _MUTED, _GRID = "#1f2328", "#59636e", "#e3e7eb"
_FASTER, _SLOWER = "#0072b2", "#d55e00"


def _x(speedup: float) -> float:
    share = math.log(speedup / _SLOWEST) / math.log(_FASTEST / _SLOWEST)
    return round(_LEFT + (_RIGHT - _LEFT) * min(max(share, 0), 1), 1)


def _text(x: float, y: float, words: str, *, size: int = 13, fill: str = _INK, anchor: str = "start") -> str:
    style = f'font-size="{size}" fill="{fill}" text-anchor="{anchor}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(words.replace("`", ""))}</text>'


def _line(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="1"/>'


def _bar(left: float, right: float, middle: float, colour: str) -> str:
    return (
        f'<rect x="{left}" y="{middle - 7}" width="{max(right - left, 1):.1f}" height="14" fill="{colour}"/>'
    )


def _row(row: Comparison, y: float) -> Iterator[str]:
    yield _text(20, y - 2, row.work)
    yield _text(20, y + 12, f"beside {row.beside}", size=11, fill=_MUTED)
    yield _bar(*sorted([_x(1), _x(1 / row.ratio)]), y, _FASTER if row.ratio < 1 else _SLOWER)
    yield _text(_WIDTH - 20, y - 2, relative(row.ratio), anchor="end")
    times = f"{number(row.ours.median)} ms against {number(row.theirs.median)}"
    yield _text(_WIDTH - 20, y + 12, times, size=11, fill=_MUTED, anchor="end")


def chart(rows: Sequence[Comparison]) -> str:
    title = "memstore's median time, with detection on, beside each peer's"
    bottom = _TOP + _ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 16}" '
        f'viewBox="0 0 {_WIDTH} {bottom + 16}" font-family="Helvetica, Arial, sans-serif" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{bottom + 16}" rx="8" fill="#fff"/>',
        _text(20, 30, title, size=16),
    ]
    for speedup, label in _TICKS.items():
        parts.append(_line(_x(speedup), _TOP, bottom, _MUTED if speedup == 1 else _GRID))
        parts.append(_text(_x(speedup), _TOP - 8, label, size=12, fill=_MUTED, anchor="middle"))
    for index, row in enumerate(rows):
        parts += _row(row, _TOP + _ROW * (index + 0.5))
    return "\n".join([*parts, "</svg>", ""])
