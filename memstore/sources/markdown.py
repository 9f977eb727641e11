"""Read Markdown and plain text, where each list item, paragraph and code block is a memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from memstore.sources.entries import Entry, Location, Passage, SourceRecord
from memstore.sources.fields import IDENTITY_KEYS, as_text, fold, keep_repeats
from memstore.sources.offsets import Lines, Region
from memstore.sources.yaml_files import BadYaml, Node, Parsed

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


@dataclass
class _Block:
    line: int
    lines: list[str]
    is_memory: bool = True
    # Of a list item.
    indent: int | None = None


class _Parent(NamedTuple):
    """A heading, label or list item that later blocks stand below."""

    depth: int
    text: str
    region: Region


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
    outline: list[_Parent] = []
    for block in _blocks(text[body_start:].split("\n"), lines.line_at(body_start)):
        body = "\n".join(block.lines).strip()
        if not body:
            continue
        region = Region(lines, lines.start_of(block.line), lines.start_of(block.line + len(block.lines)))
        above = [parent.region for parent in reversed(outline)]
        location, context = Location.of(region, *front_regions, *above), _enter(outline, block, body, region)
        if not block.is_memory or all(_POINTER.fullmatch(line.strip()) for line in block.lines):
            yield Passage(location, body)
        else:
            found = True
            # A bare word means nothing, and looks harmless, without the heading or label above it.
            whole = f"{lead_in}: {body}" if lead_in and len(body.split()) == 1 else body
            fields = {"text": whole, **file_fields, **times, "metadata": dict(front)}
            yield SourceRecord(location, fields, "markdown", context=context if whole == body else "")
        labels_next = (not block.is_memory or body.endswith(":")) and len(body) < _LONGEST_LABEL
        lead_in = body.rstrip(":") if labels_next else ""
    if not found and front:
        yield Passage(Location.of(*front_regions), as_text(front))


def _enter(outline: list[_Parent], block: _Block, body: str, region: Region) -> str:
    """The heading, label and list items above a block, and its own bullet. It updates `outline`."""
    is_item = block.indent is not None
    depth = block.indent if block.indent is not None else -1 if block.is_memory else -2
    outline[:] = [parent for parent in outline if parent.depth < depth]
    bullet = " " * depth + "- " if is_item else ""
    context = "".join(f"{parent.text}\n" for parent in outline)
    if len(body) < _LONGEST_LABEL and (is_item or not block.is_memory or body.rstrip("*_").endswith(":")):
        outline.append(_Parent(depth, bullet + body if block.is_memory else f"# {body}", region))
    return context and context + bullet


def _front_matter(lines: Lines) -> tuple[list[Node], list[Passage], int] | None:
    """Its mappings, its comments, and where it ends."""
    if not (match := _FRONT_MATTER.match(lines.text)):
        return None
    nodes, comments = [], []
    keys = (key.start() for key in _FRONT_KEY.finditer(lines.text, *match.span(1)))
    # One key at a time, since one bad value (Cursor's `globs: *.ts`) must not drop the labels.
    for start, end in pairwise([match.start(1), *keys, match.end(1)]):
        try:
            parsed = Parsed(lines, start, end)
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
    in_item = in_armour = False
    fence = ""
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
            underlined = rule and rule[1] in "=-" and not in_item and len(block.lines) == 1
            block.is_memory = not underlined
            yield block
            block = None
        if opener:
            fence, info = opener[1], line[opener.end() :]
            block = _Block(number + 1, [])
            if len(info.split()) > 1 or not info.strip().isalpha():
                yield _Block(number, [info], is_memory=False)
        elif heading:
            yield _Block(number, [line[heading.end() :]], is_memory=False)
        elif block:
            block.lines.append(line.lstrip() if in_item else line)
        elif line and not rule:
            in_item = item is not None
            block = _Block(number, [line[item.end() :] if item else line])
            block.indent = min(len(line) - len(line.lstrip()), 16) if item else None
        in_armour = (
            bool(block) and "-----BEGIN " in line and "-----END " not in line and line.endswith("-----")
        )
    if block:
        yield block
