"""Read YAML from the parser's events: no tag constructs anything, and aliases expand only up to a limit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

import yaml

from memstore.model.limits import MAX_NESTING
from memstore.sources.documents import Documents
from memstore.sources.entries import Entry, Location, Passage, Unreadable
from memstore.sources.fields import BAD_BYTE, as_text, keep_repeats
from memstore.sources.offsets import Escapes, Lines, Nested, Region

# Only these become other than text. YAML 1.1 would turn the PIN 0123 into 83, and 12:30 into 750.
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
_COMMENT = re.compile(r"#(.*)")
_ITEM = re.compile(r"^( *)- ", re.MULTILINE)
_MAX_GROWTH = 20


@lru_cache(maxsize=4096)
def _unescaped(escape: str) -> str:
    try:
        return str(yaml.safe_load(f'"{escape}"'))
    except (yaml.YAMLError, ValueError, OverflowError):  # it stands in a comment after the scalar's anchor
        return escape


# By the quote that a scalar is in.
_ESCAPES: dict[str | None, Escapes] = {
    "'": (re.compile("''"), lambda _: "'"),
    '"': (
        re.compile(r"\\(?:x\w\w|u\w{4}|U\w{8}|\n[ \t]*|.)"),
        lambda escape: "" if escape[0][1] == "\n" else _unescaped(escape[0]),
    ),
}


class BadYaml(Exception):
    def __init__(self, cause: str, line: int) -> None:
        self.cause, self.line = cause, line


@dataclass
class Parsed:
    documents: list[tuple[Region, Any]] = field(default_factory=list)
    comments: list[Passage] = field(default_factory=list)


def read(text: str, documents: Documents) -> Iterator[Entry]:
    lines = Lines(text)
    try:
        parsed = parse(lines, 0, len(text))
    except BadYaml as error:
        yield from _salvage(lines, documents, error)
    else:
        yield from _entries(parsed, documents)


def _entries(parsed: Parsed, documents: Documents) -> Iterator[Entry]:
    for region, document in parsed.documents:
        if document is not None:
            yield from documents.read(document, Location.of(region))
    yield from parsed.comments


def _salvage(lines: Lines, documents: Documents, error: BadYaml) -> Iterator[Entry]:
    """Parse each document, or else each item of the outermost list, on its own."""
    text = lines.text
    indents = {item.start(): len(item[1]) for item in _ITEM.finditer(text)}
    outermost = min(indents.values(), default=0)
    starts = {rule.start() + 1 for rule in re.finditer("\n---", text)}
    starts = starts or {start for start, indent in indents.items() if indent == outermost}
    reported = False
    for start, end in pairwise(sorted({0, *starts, len(text)})):
        as_passage = Passage(Location.of(Region(lines, start, end)), text[start:end])
        try:
            parsed = parse(lines, start, end)
        except BadYaml as broken:
            reported = True
            yield Unreadable(Location(min(broken.line, lines.line_at(end - 1))), broken.cause)
            yield as_passage
        else:
            is_heading = start not in starts and as_passage.text.rstrip().endswith(":")
            yield from [as_passage] if is_heading else _entries(parsed, documents)
    if not reported:
        yield Unreadable(Location(error.line), error.cause)


def parse(lines: Lines, start: int, end: int) -> Parsed:
    builder, text = _Builder(lines, start, end), lines.text[start:end]
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            builder.take(event)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        # The parser's own message quotes the text.
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        line = lines.line_at(start + (mark.index if mark else getattr(error, "position", 0)))
        failure = BadYaml(_cause(text, str(getattr(error, "problem", ""))), line)
    else:
        return builder.parsed
    raise failure


def _cause(text: str, problem: str) -> str:
    if BAD_BYTE in text:
        return "not valid in the file's encoding; name the right one with --encoding"
    if "'\\t'" in problem:
        return "not valid YAML: a tab is used to indent"
    if "'`'" in problem:
        return "not valid YAML: a line begins with a backtick, as a code fence does"
    if ":\N{NO-BREAK SPACE}" in text:
        return "not valid YAML: a no-break space follows a colon"
    return "not valid YAML: check the quotes and the indentation"


@dataclass
class _Open:
    """A mapping or a sequence that has not ended yet. `size` counts what its aliases expand to."""

    start: int
    anchor: str | None = None
    items: list[Any] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    size: int = 1


class _Builder:
    def __init__(self, lines: Lines, start: int, end: int) -> None:
        self.parsed = Parsed()
        self._lines, self._start, self._read_to = lines, start, start
        self._open = [_Open(start)]
        self._anchors: dict[str, tuple[Any, Region, int]] = {}
        self._budget = _MAX_GROWTH * (end - start) + 100_000

    def take(self, event: Any) -> None:
        start, end = self._start + event.start_mark.index, self._start + event.end_mark.index
        if isinstance(event, yaml.ScalarEvent):
            self._take_comments(start, end, is_block=event.style in ("|", ">"))
            region = Region(self._lines, start, end, _ESCAPES.get(event.style))
            self._add(_scalar(event), region, len(event.value) + 1, event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            line = self._lines.line_at(start)
            if event.anchor not in self._anchors:
                raise BadYaml("not valid YAML: `*` names no anchor; put the value in quotes", line)
            value, region, size = self._anchors[event.anchor]
            self._budget -= size
            if self._budget < 0:
                raise BadYaml("the YAML's aliases expand to too much data", line)
            self._add(value, region, size, None)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > 2 * MAX_NESTING:
                raise BadYaml("the YAML is nested too deeply", self._lines.line_at(start))
            self._open.append(_Open(start, event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close(self._open.pop(), end, is_mapping=isinstance(event, yaml.MappingEndEvent))
        elif isinstance(event, yaml.StreamEndEvent):
            self._take_comments(start, end, is_block=False)
            self.parsed.documents = list(zip(self._open[0].regions, self._open[0].items, strict=True))

    def _close(self, done: _Open, end: int, *, is_mapping: bool) -> None:
        members: dict[Any, Region] = dict(enumerate(done.regions))
        if is_mapping:
            members = dict(zip(map(as_text, done.items[::2]), done.regions[1::2], strict=True))
        region = Nested(self._lines, done.start, end, done.regions, members)
        self._add(_mapping(done.items) if is_mapping else done.items, region, done.size, done.anchor)

    def _add(self, value: Any, region: Region, size: int, anchor: str | None) -> None:
        parent = self._open[-1]
        parent.items.append(value)
        parent.regions.append(region)
        parent.size += size
        if anchor:
            self._anchors[anchor] = (value, region, size)

    def _take_comments(self, start: int, end: int, *, is_block: bool) -> None:
        """Between one scalar and the next, and on the line of a block's `|`, every `#` begins a comment."""
        text = self._lines.text
        until = start + len(text[start:end].partition("\n")[0]) if is_block else start
        for comment in _COMMENT.finditer(text, self._read_to, until):
            self.parsed.comments.append(
                Passage(Location.of(Region(self._lines, *comment.span())), comment[1])
            )
        self._read_to = end


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return _CONSTANTS.get(text.lower(), text)


def _mapping(items: list[Any]) -> dict[str, Any]:
    merged, pairs = {}, []
    for key, value in zip(items[::2], items[1::2], strict=True):
        bases = value if isinstance(value, list) else [value]
        if key == "<<" and all(isinstance(base, dict) for base in bases):
            for base in reversed(bases):
                merged.update(base)
        else:
            pairs.append((as_text(key), value))
    return merged | keep_repeats(pairs)
