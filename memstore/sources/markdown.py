"""Read Markdown and plain text, where each list item, paragraph and code block is a memory."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from memstore.sources.documents import BadYaml, Node, ParsedYaml
from memstore.sources.entries import Entry, Location, Passage, SourceRecord
from memstore.sources.fields import IDENTITY_KEYS, as_text, fold, keep_repeats
from memstore.sources.offsets import Lines, Region

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n){0,500}?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_FRONT_KEY = re.compile(r"^[\w\"'-]+:", re.MULTILINE)
_FRONT_LINE = re.compile(r"([\w-]+):(.*)", re.DOTALL)
_HEADING = re.compile(r" {0,3}#{1,6}(?:\s+|$)")
_RULE = re.compile(r" {0,3}([-*_=])(?:[ \t]*\1){2,}[ \t]*$")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])(?:\s+|$)")
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,}+)")
_POINTER = re.compile(r"@[\w~./-]+|\[[^\]]*\]\([^)\s]*\)")
_LONGEST_LABEL = 200
_TIME_KEYS = frozenset(IDENTITY_KEYS["created_at"] + IDENTITY_KEYS["updated_at"])
# How deep a block stands in the outline. A list item stands as deep as it is indented.
_TITLE, _PROSE = -2, -1


class _Block(NamedTuple):
    line: int
    lines: list[str]
    depth: int = _PROSE


def read(text: str, file_fields: dict[str, Any]) -> Iterator[Entry]:
    """`file_fields` are those that every memory of the file has, such as its time."""
    lines = Lines(text)
    nodes, comments, body_start = _front_matter(lines) or ([], [], 0)
    yield from comments
    front = keep_repeats([pair for node in nodes for pair in node.value.items()])
    front_regions = [node.region for node in nodes]
    # These change whenever the file does. In the metadata, they would make each memory a new one.
    times = {key: front.pop(key) for key in list(front) if fold(key) in _TIME_KEYS}
    if "description" in front:
        yield Passage(Location.of(*front_regions, part="description"), as_text(front.pop("description")))

    lead_in, found = "", False
    outline: list[tuple[int, str, Region]] = []  # the headings, labels and list items above a block
    for first, written, depth in _blocks(text[body_start:].split("\n"), lines.line_at(body_start)):
        if not (body := "\n".join(written).strip()):
            continue
        region = Region(lines, lines.start_of(first), lines.start_of(first + len(written)))
        location = Location.of(region, *front_regions, *(above for _, _, above in reversed(outline)))
        outline = [parent for parent in outline if parent[0] < depth]
        bullet = " " * depth + "- " if depth > _PROSE else ""
        if depth == _TITLE or all(_POINTER.fullmatch(line.strip()) for line in written):
            yield Passage(location, body)
        else:
            found = True
            # A bare word means nothing, and looks harmless, without the heading or label above it.
            whole = f"{lead_in}: {body}" if lead_in and len(body.split()) == 1 else body
            context = "".join(f"{label}\n" for _, label, _ in outline) if whole == body else ""
            fields = {"text": whole, **file_fields, **times, "metadata": dict(front)}
            yield SourceRecord(location, fields, "markdown", context=context and context + bullet)
        is_short = len(body) < _LONGEST_LABEL
        if is_short and (depth != _PROSE or body.rstrip("*_").endswith(":")):
            outline.append((depth, f"# {body}" if depth == _TITLE else bullet + body, region))
        lead_in = body.rstrip(":") if is_short and (depth == _TITLE or body.endswith(":")) else ""
    if not found and front:
        yield Passage(Location.of(*front_regions), as_text(front))


def _front_matter(lines: Lines) -> tuple[list[Node], list[Passage], int] | None:
    """Its mappings, its comments, and where it ends."""
    if not (match := _FRONT_MATTER.match(lines.text)):
        return None
    nodes, comments = [], []
    keys = (key.start() for key in _FRONT_KEY.finditer(lines.text, *match.span(1)))
    # One key at a time, since one bad value (Cursor's `globs: *.ts`) must not drop the labels.
    for start, end in pairwise([match.start(1), *keys, match.end(1)]):
        try:
            parsed = ParsedYaml(lines, start, end)
            nodes += parsed.documents
            comments += parsed.comments
        except BadYaml:
            if not (entry := _FRONT_LINE.match(lines.text, start, end)):
                return None
            nodes.append(Node({entry[1]: entry[2].strip()}, Region(lines, start, end)))
    # Otherwise it is prose between two rules.
    is_front = all(isinstance(node.value, dict) for node in nodes) and any(node.value for node in nodes)
    return (nodes, comments, match.end()) if is_front else None


def _blocks(lines: list[str], first_line: int) -> Iterator[_Block]:
    block: _Block | None = None
    fence, in_armour = "", False
    for number, line in enumerate(lines, first_line):
        line = line.rstrip()
        if block and (fence or in_armour):
            # A key's blank lines must not cut its body off from the header that gives it away.
            in_armour = in_armour and "-----END " not in line
            if fence and line.lstrip().startswith(fence) and not line.strip(" \t" + fence[0]):
                yield block
                block, fence = None, ""
            else:
                block.lines.append(line)
            continue
        opener, heading, rule = _FENCE.match(line), _HEADING.match(line), _RULE.match(line)
        item = None if rule else _ITEM.match(line)
        if block and (not line or opener or heading or rule or item):
            underlined = rule and rule[1] in "=-" and block.depth == _PROSE and len(block.lines) == 1
            yield block._replace(depth=_TITLE) if underlined else block
            block = None
        if opener:
            fence, info = opener[1], line[opener.end() :]
            block = _Block(number + 1, [])
            if len(info.split()) > 1 or not info.strip().isalpha():
                yield _Block(number, [info], _TITLE)
        elif heading:
            yield _Block(number, [line[heading.end() :]], _TITLE)
        elif block:
            block.lines.append(line if block.depth == _PROSE else line.lstrip())
        elif item:
            block = _Block(number, [line[item.end() :]], min(len(line) - len(line.lstrip()), 16))
        elif line and not rule:
            block = _Block(number, [line])
        in_armour = "-----BEGIN " in line and "-----END " not in line and line.endswith("-----")
    if block:
        yield block
