"""Markdown and plain text. A memory is a list item, a paragraph or a code block."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, SourceRecord
from memstore.audit.names import IDENTITY_KEYS, fold
from memstore.audit.readers import yaml_files
from memstore.audit.values import as_text, keep_repeats

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n){0,500}?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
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


def read(text: str, file_fields: dict[str, Any]) -> Iterator[Entry]:
    """`file_fields` are those that every memory of the file has, such as its time."""
    front: dict[str, Any] = {}
    first_line = 1
    if (match := _FRONT_MATTER.match(text)) and (parsed := _front_matter(match[1])):
        front, comments = parsed
        yield from (Passage(Place(line), comment) for line, comment in comments)
        text, first_line = text[match.end() :], match[0].count("\n") + 1
    # These change whenever the file does. In the metadata, they would make each memory a new one.
    times = {key: front.pop(key) for key in list(front) if fold(key) in _TIME_KEYS}
    if "description" in front:
        yield Passage(Place(2, part="description"), as_text(front.pop("description")))

    lead_in, found = "", False
    outline: list[tuple[int, str]] = []
    for block in _blocks(text.split("\n"), first_line):
        body = "\n".join(block.lines).strip()
        if not body:
            continue
        context = _enter(outline, block, body)
        if not block.is_memory or all(_POINTER.fullmatch(line.strip()) for line in block.lines):
            yield Passage(Place(block.line), body)
        else:
            found = True
            # A bare word means nothing, and looks harmless, without the heading or label above it.
            whole = f"{lead_in}: {body}" if lead_in and len(body.split()) == 1 else body
            fields = {"text": whole, **file_fields, **times, "metadata": dict(front)}
            yield SourceRecord(
                Place(block.line), fields, "markdown", context=context if whole == body else ""
            )
        labels_next = (not block.is_memory or body.endswith(":")) and len(body) < _LONGEST_LABEL
        lead_in = body.rstrip(":") if labels_next else ""
    if not found and front:
        yield Passage(Place(2), as_text(front))


def _enter(outline: list[tuple[int, str]], block: _Block, body: str) -> str:
    """The heading, label and list items above a block, and its own bullet. `outline` has them by depth."""
    is_item = block.indent is not None
    depth = block.indent if block.indent is not None else -1 if block.is_memory else -2
    outline[:] = [(above, line) for above, line in outline if above < depth]
    bullet = " " * depth + "- " if is_item else ""
    context = "".join(f"{line}\n" for _, line in outline)
    if len(body) < _LONGEST_LABEL and (is_item or not block.is_memory or body.rstrip("*_").endswith(":")):
        outline.append((depth, bullet + body if block.is_memory else f"# {body}"))
    return context and context + bullet


def _front_matter(text: str) -> tuple[dict[str, Any], list[tuple[int, str]]] | None:
    """Parse one key at a time, since one bad value (Cursor's `globs: *.ts`) must not drop the labels."""
    pairs: list[tuple[str, Any]] = []
    comments, line = [], 2
    for piece in re.split(r"^(?=[\w\"'-]+:)", text, flags=re.MULTILINE):
        try:
            parsed = yaml_files.parse(piece, line)
        except yaml_files.BadYaml:
            if not (entry := _FRONT_LINE.match(piece)):
                return None
            pairs.append((entry[1], entry[2].strip()))
        else:
            for _, document in parsed.documents:
                if not isinstance(document, dict):
                    return None  # It is prose between two rules.
                pairs.extend(document.items())
            comments += parsed.comments
        line += piece.count("\n")
    return (keep_repeats(pairs), comments) if pairs else None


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
