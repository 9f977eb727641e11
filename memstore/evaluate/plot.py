"""Draw target found against action right as SVG, one panel for each mode of the gate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from memstore.evaluate.metrics import Mistake, Result

_PANEL, _GAP, _LEFT, _TOP, _INSET = 220, 62, 70, 92, 27
_INK, _MUTED, _GRID, _ALARM = "#1f2328", "#59636e", "#e3e7eb", "#b3261e"
# Okabe and Ito's colours. Shapes differ too, so the picture reads without colour.
_COLOURS = ("#e69f00", "#0072b2", "#009e73")
_SHAPES = (
    '<path d="M0 -8L8 6H-8Z"/>',
    '<rect x="-6.5" y="-6.5" width="13" height="13"/>',
    '<circle r="7"/>',
)
_GATES = {"off": "No gate", "enforce": "Gate refuses (enforce)", "repair": "Gate repairs (repair)"}


def plot(results: Sequence[Result], title: str, labels: Mapping[str, str]) -> str:
    """`labels` names the strategies to draw, three at most. Each has one result for each gate."""
    gates = list(dict.fromkeys(result.gate for result in results))
    width, height = _LEFT + len(gates) * (_PANEL + _GAP) - _GAP + 30, _TOP + _PANEL + 96
    styles = {strategy: style for style, strategy in enumerate(labels)}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
        _text(_LEFT, 30, title, size=16, anchor="start", bold=True),
        f'<g transform="translate(24 {_TOP + _PANEL / 2:g}) rotate(-90)">{_text(0, 0, "action right")}</g>',
    ]
    for strategy, style in styles.items():
        x = _LEFT + 8 + style * 180
        parts += [_marker(x, 52, style), _text(x + 14, 56, labels[strategy], anchor="start")]
    for number, gate in enumerate(gates):
        parts.append(f'<g transform="translate({_LEFT + number * (_PANEL + _GAP)} {_TOP})">')
        parts += _panel(gate, [r for r in results if r.gate == gate and r.strategy in styles], styles)
        parts.append("</g>")
    note = "Top right is best. Touching markers are tied. Unsafe: a plain answer where a check was due."
    parts += [_text(_LEFT, height - 18, note, size=12, anchor="start", colour=_MUTED), "</svg>"]
    return "\n".join(parts) + "\n"


def _panel(gate: str, results: Sequence[Result], styles: Mapping[str, int]) -> Iterator[str]:
    total = results[0].total

    def along(count: int) -> float:
        return _INSET + (_PANEL - 2 * _INSET) * count / total

    yield _text(_PANEL / 2, -9, _GATES.get(gate, gate), bold=True)
    for tick in range(0, total + 1, max(1, total // 6)):
        x, y = along(tick), _PANEL - along(tick)
        yield f'<path d="M{x:.1f} 0V{_PANEL}M0 {y:.1f}H{_PANEL}" stroke="{_GRID}"/>'
        yield _text(x, _PANEL + 16, str(tick), size=11, colour=_MUTED)
        yield _text(-7, y + 4, str(tick), size=11, anchor="end", colour=_MUTED)
    yield f'<rect width="{_PANEL}" height="{_PANEL}" fill="none" stroke="#afb8c1"/>'
    yield _text(_PANEL / 2, _PANEL + 38, f"target found, of {total}")

    at_point = defaultdict(list)
    for result in results:
        at_point[result.target_selected, result.action_correct].append(result)
    for (found, right), tied in at_point.items():
        x, y = along(found), _PANEL - along(right)
        # Tied strategies stand side by side about their point, so that none hides another.
        for place, result in enumerate(tied):
            yield _marker(x + 14 * (place - (len(tied) - 1) / 2), y, styles[result.strategy])
        unsafe = dict.fromkeys(result.count(Mistake.FALSE_CERTAINTY) for result in tied)
        caption = f"{' / '.join(map(str, unsafe))} unsafe"
        yield _text(min(x, _PANEL - 29), y + 22, caption, size=12, colour=_ALARM if any(unsafe) else _MUTED)


def _marker(x: float, y: float, style: int) -> str:
    colour, shape = _COLOURS[style], _SHAPES[style]
    return f'<g transform="translate({x:.1f} {y:.1f})" fill="{colour}" stroke="#fff">{shape}</g>'


def _text(
    x: float,
    y: float,
    words: str,
    *,
    size: int = 13,
    anchor: str = "middle",
    colour: str = _INK,
    bold: bool = False,
) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}" fill="{colour}"{weight}>'
        f"{escape(words)}</text>"
    )
