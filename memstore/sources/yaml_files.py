"""Read YAML from the parser's events: no tag constructs anything, and aliases expand only up to a limit."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from memstore.model.limits import MAX_NESTING
from memstore.sources.documents import Documents
from memstore.sources.entries import Entry, Location, Passage, Unreadable
from memstore.sources.fields import BAD_BYTE, as_list, as_text, keep_repeats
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


class Node(NamedTuple):
    value: Any
    region: Region
    # In characters, with its aliases expanded.
    size: int = 0


def read(text: str, documents: Documents) -> Iterator[Entry]:
    lines = Lines(text)
    try:
        return Parsed(lines, 0, len(text)).entries(documents)
    except BadYaml as error:
        return _salvage(lines, documents, error)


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
            parsed = Parsed(lines, start, end)
        except BadYaml as broken:
            reported = True
            yield Unreadable(Location(min(broken.line, lines.line_at(end - 1))), broken.cause)
            yield as_passage
        else:
            is_heading = start not in starts and as_passage.text.rstrip().endswith(":")
            yield from [as_passage] if is_heading else parsed.entries(documents)
    if not reported:
        yield Unreadable(Location(error.line), error.cause)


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


class Parsed:
    """The documents and the comments of a part of a file. If it is not valid, `BadYaml` is raised."""

    def __init__(self, lines: Lines, start: int, end: int) -> None:
        self.comments: list[Passage] = []
        self._lines, self._start, self._read_to = lines, start, start
        self._anchors: dict[str, Node] = {}
        self._budget = _MAX_GROWTH * (end - start) + 100_000
        text = lines.text[start:end]
        self._events: Iterator[Any] = yaml.parse(text, yaml.SafeLoader)
        try:
            self.documents = [self._node(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent)]
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            # The parser's own message quotes the text.
            mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
            line = lines.line_at(start + (mark.index if mark else getattr(error, "position", 0)))
            raise BadYaml(_cause(text, str(getattr(error, "problem", ""))), line) from None
        self._take_comments(end, end)

    def entries(self, documents: Documents) -> Iterator[Entry]:
        for value, region, _ in self.documents:
            if value is not None:
                yield from documents.read(value, Location.of(region))
        yield from self.comments

    def _node(self, event: Any, depth: int) -> Node:
        """The value that this event begins. Its other events are taken from the parser."""
        start, end = self._start + event.start_mark.index, self._start + event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, self._lines.line_at(start))
        if isinstance(event, yaml.ScalarEvent):
            # A comment may follow a block's `|`.
            header = self._lines.text[start:end].partition("\n")[0] if event.style in ("|", ">") else ""
            self._take_comments(start + len(header), end)
            region = Region(self._lines, start, end, _ESCAPES.get(event.style))
            node = Node(_scalar(event), region, len(event.value) + 1)
        else:
            node = self._collection(start, depth, is_mapping=isinstance(event, yaml.MappingStartEvent))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: Any, line: int) -> Node:
        if anchor not in self._anchors:
            raise BadYaml("not valid YAML: `*` names no anchor; put the value in quotes", line)
        self._budget -= self._anchors[anchor].size
        if self._budget < 0:
            raise BadYaml("the YAML's aliases expand to too much data", line)
        return self._anchors[anchor]

    def _collection(self, start: int, depth: int, *, is_mapping: bool) -> Node:
        if depth >= 2 * MAX_NESTING:
            raise BadYaml("the YAML is nested too deeply", self._lines.line_at(start))
        nodes = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            nodes.append(self._node(event, depth + 1))
        values, parts = [node.value for node in nodes], [node.region for node in nodes]
        members = zip(map(as_text, values[::2]), parts[1::2], strict=True) if is_mapping else enumerate(parts)
        end: Any = event.end_mark
        region = Nested(self._lines, start, self._start + end.index, parts, dict(members))
        return Node(_mapping(values) if is_mapping else values, region, 1 + sum(node.size for node in nodes))

    def _take_comments(self, until: int, resume: int) -> None:
        """Between one scalar and the next, every `#` begins a comment."""
        for comment in _COMMENT.finditer(self._lines.text, self._read_to, until):
            self.comments.append(Passage(Location.of(Region(self._lines, *comment.span())), comment[1]))
        self._read_to = resume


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
        bases = as_list(value)
        if key == "<<" and all(isinstance(base, dict) for base in bases):
            for base in reversed(bases):
                merged.update(base)
        else:
            pairs.append((as_text(key), value))
    return merged | keep_repeats(pairs)
