"""Show and edit a file's text as the SDK's own back end does. The text is always the withheld form."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from memstore.model.classes import MARKER
from memstore.model.errors import InvalidInput

ROOT = "/memories"

_TOKEN_RUN = r"[A-Za-z0-9+/_-]"
_AFTER_MARKER = re.compile(rf"{MARKER.pattern}{_TOKEN_RUN}+")
_BEFORE_MARKER = re.compile(rf"[A-Za-z0-9]{MARKER.pattern}")
_MOST_LINES_NAMED = 20


def numbered(content: str, first: int = 1, last: int = -1) -> str:
    lines, first = content.split("\n"), max(first, 1)
    chosen = lines[first - 1 : None if last == -1 else last]
    return "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(chosen, first))


def line_at(content: str, offset: int) -> int:
    return content.count("\n", 0, offset) + 1


def lines_at(content: str, offsets: Sequence[int]) -> str:
    return ", ".join(str(line_at(content, offset)) for offset in offsets[:_MOST_LINES_NAMED])


def replaced(content: str, old: str, new: str) -> str:
    if old not in content:
        raise InvalidInput(
            "no replacement was performed: old_str did not appear verbatim in the file as `view` shows it"
        )
    if content.count(old) > 1:
        starts = [match.start() for match in islice(re.finditer(re.escape(old), content), _MOST_LINES_NAMED)]
        raise InvalidInput(
            f"no replacement was performed: old_str is not unique; see lines {lines_at(content, starts)}"
        )
    start = content.index(old)
    edges = (start, start + len(old))
    if any(marker.start() < edge < marker.end() for marker in MARKER.finditer(content) for edge in edges):
        raise InvalidInput("old_str cuts through a withheld marker; take in the whole marker or none of it")
    result = content.replace(old, new)
    # The gate scans an edit with its markers in place, so it would miss more of a secret written beside one.
    if _joined_to_markers(result) - _joined_to_markers(content):
        raise InvalidInput("a withheld value cannot be added to; replace its marker with the whole new value")
    return result


def _joined_to_markers(content: str) -> Counter[str]:
    return Counter(match[0] for side in (_BEFORE_MARKER, _AFTER_MARKER) for match in side.finditer(content))


def inserted(content: str, line: int, text: str) -> str:
    lines = content.split("\n")
    if not lines[-1]:
        lines.pop()
    if not 0 <= line <= len(lines):
        raise InvalidInput(f"`insert_line` must be within the range [0, {len(lines)}]")
    lines.insert(line, text.rstrip("\n"))
    return "\n".join(lines).removesuffix("\n") + "\n"


def listing(directory: str, sizes: Mapping[str, int]) -> str:
    """Two levels of a directory, from the size of each file below it. A directory's is their total."""
    depth = len(directory.split("/")) if directory else 0
    totals: Counter[str] = Counter()
    for name, size in sizes.items():
        segments = name.split("/")
        for end in range(depth + 1, min(depth + 2, len(segments)) + 1):
            if segments[end - 1].startswith("."):
                break
            totals["/".join(segments[:end]) + ("/" if end < len(segments) else "")] += size
    names = sorted(totals, key=lambda name: name.split("/"))
    top = f"{_size(sum(sizes.values()))}\t{ROOT}/{directory}".removesuffix("/")
    return "\n".join([top, *(f"{_size(totals[name])}\t{ROOT}/{name}" for name in names)])


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    size = count / 1024**power
    return f"{size:.{0 if size.is_integer() else 1}f}{'BKMG'[power]}"
