"""YAML, built from the parser's events: tags construct nothing, and aliases cannot multiply without end."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml

from memstore.audit.entries import Entry, Passage, Place, Unreadable
from memstore.audit.readers.documents import Documents
from memstore.audit.readers.located import LocatedDict, LocatedList
from memstore.audit.values import BAD_BYTE, as_text, keep_repeats
from memstore.limits import MAX_NESTING

# Only these become other than text. YAML 1.1 would turn the PIN 0123 into 83, and 12:30 into 750.
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
_COMMENT = re.compile(r"#(.*)")
_ITEM = re.compile(r"( *)- ")
_MAX_GROWTH = 20


class BadYaml(Exception):
    def __init__(self, cause: str, line: int) -> None:
        self.cause, self.line = cause, line


@dataclass
class Parsed:
    documents: list[tuple[int, Any]] = field(default_factory=list)
    comments: list[tuple[int, str]] = field(default_factory=list)


def read(text: str, documents: Documents) -> Iterator[Entry]:
    try:
        parsed = parse(text)
    except BadYaml as error:
        yield from _salvage(text, documents, error)
    else:
        yield from _entries(parsed, documents)


def _entries(parsed: Parsed, documents: Documents) -> Iterator[Entry]:
    for line, document in parsed.documents:
        if document is not None:
            yield from documents.read(document, Place(line))
    for line, comment in parsed.comments:
        yield Passage(Place(line), comment)


def _salvage(text: str, documents: Documents, error: BadYaml) -> Iterator[Entry]:
    """Parse each item of the outermost list, or each document, on its own."""
    lines = text.split("\n")
    indents = {number: len(item[1]) for number, line in enumerate(lines) if (item := _ITEM.match(line))}
    outermost = min(indents.values(), default=0)
    starts = [number for number, line in enumerate(lines) if number and line.startswith("---")] or [
        number for number, indent in indents.items() if indent == outermost
    ]
    reported = False
    for start, end in pairwise(sorted({0, *starts, len(lines)})):
        piece = "\n".join(lines[start:end]) + "\n"
        try:
            parsed = parse(textwrap.dedent(piece), start + 1)
        except BadYaml as broken:
            reported = True
            yield Unreadable(Place(min(broken.line, end)), broken.cause)
            yield Passage(Place(start + 1), piece)
        else:
            is_heading = start not in starts and piece.rstrip().endswith(":")
            yield from [Passage(Place(start + 1), piece)] if is_heading else _entries(parsed, documents)
    if not reported:
        yield Unreadable(Place(error.line), error.cause)


def parse(text: str, first_line: int = 1) -> Parsed:
    builder = _Builder(text, first_line)
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            builder.take(event)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        # The parser's own message quotes the text.
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        failure = BadYaml(_cause(text, str(getattr(error, "problem", ""))), first_line + line)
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
    line: int
    anchor: str | None = None
    items: list[Any] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    size: int = 1


class _Builder:
    def __init__(self, text: str, first_line: int) -> None:
        self.parsed = Parsed()
        self._text, self._first_line = text, first_line
        self._open = [_Open(first_line)]
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._budget = _MAX_GROWTH * len(text) + 100_000
        self._read_to, self._read_to_line = 0, first_line

    def take(self, event: Any) -> None:
        line = self._first_line + event.start_mark.line
        if isinstance(event, yaml.ScalarEvent | yaml.StreamEndEvent):
            self._take_comments(event)
        if isinstance(event, yaml.ScalarEvent):
            self._add(_scalar(event), line, len(event.value) + 1, event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadYaml("not valid YAML: `*` names no anchor; put the value in quotes", line)
            value, size = self._anchors[event.anchor]
            self._budget -= size
            if self._budget < 0:
                raise BadYaml("the YAML's aliases expand to too much data", line)
            self._add(value, line, size, None)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > 2 * MAX_NESTING:
                raise BadYaml("the YAML is nested too deeply", line)
            self._open.append(_Open(line, event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            value = _mapping(done) if isinstance(event, yaml.MappingEndEvent) else _sequence(done)
            self._add(value, done.line, done.size, done.anchor)
        elif isinstance(event, yaml.StreamEndEvent):
            self.parsed.documents = list(zip(self._open[0].lines, self._open[0].items, strict=True))

    def _add(self, value: Any, line: int, size: int, anchor: str | None) -> None:
        parent = self._open[-1]
        parent.items.append(value)
        parent.lines.append(line)
        parent.size += size
        if anchor:
            self._anchors[anchor] = (value, size)

    def _take_comments(self, event: Any) -> None:
        """Between one scalar and the next, every `#` begins a comment."""
        between = self._text[self._read_to : event.start_mark.index]
        if getattr(event, "style", None) in ("|", ">"):
            between += self._text[event.start_mark.index : event.end_mark.index].partition("\n")[0]
        for offset, line in enumerate(between.split("\n") if "#" in between else ()):
            if comment := _COMMENT.search(line):
                self.parsed.comments.append((self._read_to_line + offset, comment[1]))
        self._read_to, self._read_to_line = event.end_mark.index, self._first_line + event.end_mark.line


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return _CONSTANTS.get(text.lower(), text)


def _sequence(done: _Open) -> LocatedList:
    sequence = LocatedList(done.items)
    sequence.lines = done.lines
    return sequence


def _mapping(done: _Open) -> LocatedDict:
    mapping, pairs = LocatedDict(), []
    for key, value in zip(done.items[::2], done.items[1::2], strict=True):
        bases = value if isinstance(value, list) else [value]
        if key == "<<" and all(isinstance(base, dict) for base in bases):
            for base in reversed(bases):
                mapping.update(base)
        else:
            pairs.append((as_text(key), value))
    mapping.update(keep_repeats(pairs))
    mapping.line = done.line
    return mapping
