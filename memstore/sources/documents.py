"""Find the memories in a JSON or YAML document, and read files of either, or of JSON Lines.

People wrap their memories in all kinds of objects and lists, so `Documents` goes down until it meets
something that looks like a record. Every string on the way ends up in a record or a passage.

YAML is read from the parser's events: no tag constructs anything, and aliases expand only up to a limit.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from memstore.model.limits import MAX_NESTING
from memstore.sources import chats, fields, stores
from memstore.sources.entries import Entry, Location, Passage, ReadOptions, SourceRecord, Unreadable, broken
from memstore.sources.fields import JSON, as_list, as_text, fold, keep_repeats, unwrap_json, without
from memstore.sources.offsets import Escapes, JsonRegion, Lines, Nested, Region
from memstore.values.leaves import walk

# Any other key may be a value, such as an address, and stays out of a location's `part`.
_PLAIN_KEY = re.compile(r"[a-z_]{1,32}")
# LangGraph's items, saved as JSON, keep any object under `value`.
_ITEM_KEYS = {"key": "id", "value": "metadata"}
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"

_CONTENT = re.compile(r"[^ \t\r\n]")
# Each failed attempt may read to the end of the text.
_MAX_SALVAGE_FAILURES = 100

# Only these become other than text. YAML 1.1 would turn the PIN 0123 into 83, and 12:30 into 750.
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
_COMMENT = re.compile(r"#(.*)")
_ITEM = re.compile(r"^( *)- ", re.MULTILINE)
_MAX_GROWTH = 20


@dataclass
class Documents:
    """Reads the parsed documents of one file."""

    format: str
    options: ReadOptions
    free_form: bool = False
    # Its place or an earlier record shows it to be a transcript. An unknown kind of record is part of that.
    is_history: bool = False

    def read(self, item: Any, location: Location, depth: int = 0) -> Iterator[Entry]:
        """Read a document, or what stands in one where a memory is expected."""
        allows = self.options.allows
        if isinstance(item, str) and not self.is_history:
            yield SourceRecord(location, {"text": item}, self.format)
        elif isinstance(item, list):
            yield from self._wrapper(item, location, depth)
        elif not isinstance(item, dict):
            yield Passage(location, as_text(item))
        elif not depth and allows("letta") and stores.is_letta(item):
            yield from stores.read_letta(item, location)
        elif allows("history") and self._is_event(item):
            yield from chats.read_event(item, location)
        elif (format := chats.format_of(item)) and allows(format):
            yield from chats.read(item, format, location)
        elif allows("beads") and stores.is_bead(item):
            yield from stores.read_bead(item, location)
        elif self._wraps_records(item):
            yield from self._wrapper(item, location, depth)
        elif allows("mcp-memory") and stores.is_mcp_node(item):
            yield from stores.read_mcp_node(item, location)
        elif allows("mem0") and "memory" in item and "hash" in item:
            yield SourceRecord(location, without(item, *stores.MEM0_DERIVED), "mem0")
        elif "key" in item and isinstance(item.get("value"), dict):
            renamed = keep_repeats([(_ITEM_KEYS.get(key) or key, value) for key, value in item.items()])
            yield SourceRecord(location, renamed, self.format, free_form=True)
        else:
            yield SourceRecord(location, item, self.format, self.free_form)

    def _is_event(self, item: dict[str, Any]) -> bool:
        self.is_history = self.is_history or chats.is_event(item)
        # Codex's history of prompts holds plain records.
        is_plain = "text" in item and "type" not in item
        return (self.is_history and not is_plain) or chats.resembles_event(item)

    def _wrapper(self, wrapper: Any, location: Location, depth: int) -> Iterator[Entry]:
        """A list, or an object that holds records."""
        if depth > MAX_NESTING:
            yield from broken(location, _TOO_DEEP, as_text(wrapper))
        elif isinstance(wrapper, list):
            for index, item in enumerate(wrapper):
                yield from self.read(item, location.at(index, part=f"{location.part}[{index}]"), depth + 1)
        else:
            inner = {k: v for k, v in wrapper.items() if self._is_record_list(k, v) or self._holds_records(v)}
            for key, value in inner.items():
                name = key if _PLAIN_KEY.fullmatch(key) else "*"
                below = location.at(key, part=f"{location.part}.{name}".lstrip("."))
                yield from self.read(value, below, depth + 1)
                yield Passage(below.sharing(location), key)
            if rest := {key: value for key, value in wrapper.items() if key not in inner}:
                region = location.region and location.region.without(inner)
                yield Passage(location._replace(region=region), as_text(rest))

    def _wraps_records(self, item: dict[str, Any]) -> bool:
        if isinstance(item.get("memories"), list):
            return True
        if self.is_record(item):
            return False
        keys = self.options.text_keys
        has_text = any(isinstance(v, str) and v.strip() and fold(key) in keys for key, v in item.items())
        if lists := [value for key, value in item.items() if self._is_record_list(key, value)]:
            # A list of strings beside a text is that memory's own tags or notes.
            return not has_text or any(isinstance(one, dict) for items in lists for one in items)
        if has_text or ("key" in item and "value" in item):
            return False
        # A lone nested object is this record's text, and the keys beside it are its labels.
        nested = [value for key, value in item.items() if not (fold(key) in keys and self.is_record(value))]
        return self._holds_records(nested)

    def _is_record_list(self, key: str, value: Any) -> bool:
        is_list = isinstance(value, list) and fold(key) in fields.LIST_KEYS
        return is_list and fold(key) not in self.options.chosen_keys

    def is_record(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        for key, item in value.items():
            name = fold(key)
            if name in self.options.chosen_keys or (name in fields.SURE_TEXT_KEYS and isinstance(item, str)):
                return True
            if name == "content" and isinstance(item, list) and "role" in value:
                return True
        return stores.is_mcp_node(value)

    def _holds_records(self, value: Any) -> bool:
        for key, node, is_member in walk(value):
            is_listing = is_member and isinstance(node, list) and fold(key) in ("memories", "facts")
            if is_listing or (isinstance(node, dict) and (self.is_record(node) or chats.format_of(node))):
                return True
        return False


def read_json_lines(lines: Iterable[str], documents: Documents) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if line.isspace() or not line:
            continue
        try:
            value = JSON.decode(line)
        except (ValueError, RecursionError) as error:
            yield from broken(Location.of_text(line, number), _json_cause(error), line)
        else:
            yield from documents.read(value, Location(number, region=JsonRegion(Lines(line, number))))


def read_json(text: str, documents: Documents) -> Iterator[Entry]:
    """Read one value, or several in a row as `jq` prints them."""
    lines, end = Lines(text), 0
    while content := _CONTENT.search(text, end):
        try:
            value, end = JSON.raw_decode(text, start := content.start())
        except (ValueError, RecursionError) as error:
            yield Unreadable(Location(lines.line_at(getattr(error, "pos", start))), _json_cause(error))
            yield from _salvage_json(lines, start, documents)
            return
        # Some Letta files are a JSON string that holds the JSON.
        yield from documents.read(unwrap_json(value), Location.of(JsonRegion(lines, start, end)))


def _json_cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
        problem = error.msg.removesuffix(" at").lower()
        if after.startswith(("```", "//", "/*", "#")):
            problem = "a code fence" if after == "```" else "a comment"
        elif before.endswith(",") and after.startswith(("]", "}")):
            problem = "a comma after the last item"
        return f"not valid JSON: {problem} at column {error.colno}"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _salvage_json(lines: Lines, gap: int, documents: Documents) -> Iterator[Entry]:
    """From `gap` on, audit the whole objects of a broken document, and search the text between them."""
    text, failures, end = lines.text, 0, gap
    while failures < _MAX_SALVAGE_FAILURES and (start := text.find("{", end)) >= 0:
        try:
            value, end = JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            failures, end = failures + 1, start + 1
            continue
        if documents.is_record(value):
            yield Passage(Location.of(Region(lines, gap, start)), text[gap:start].strip(", \n"))
            yield from documents.read(value, Location.of(JsonRegion(lines, start, end)))
            gap = end
    yield Passage(Location.of(Region(lines, gap)), text[gap:])


def _unescaped(escape: re.Match[str]) -> str:
    if escape["code"]:
        return chr(int(escape["code"][1:], 16))
    return "" if escape["fold"] else yaml.SafeLoader.ESCAPE_REPLACEMENTS.get(escape[0][1], escape[0])


_CODE_POINT = "x[0-9a-fA-F]{2}|(?:u|U000[0-9a-fA-F]|U0010)[0-9a-fA-F]{4}"
_ESCAPE = re.compile(rf"\\(?:(?P<code>{_CODE_POINT})|(?P<fold>\n[ \t]*)|.)")
# By the quote that a scalar is in.
_ESCAPES: dict[str | None, Escapes] = {"'": (re.compile("''"), lambda _: "'"), '"': (_ESCAPE, _unescaped)}


class BadYaml(Exception):
    def __init__(self, cause: str, offset: int) -> None:
        self.cause, self.offset = cause, offset


class Node(NamedTuple):
    value: Any
    region: Region
    # In characters, with its aliases expanded.
    size: int = 0


def read_yaml(text: str, documents: Documents) -> Iterator[Entry]:
    lines = Lines(text)
    try:
        return ParsedYaml(lines, 0, len(text)).entries(documents)
    except BadYaml as error:
        return _salvage_yaml(lines, documents, error)


def _salvage_yaml(lines: Lines, documents: Documents, error: BadYaml) -> Iterator[Entry]:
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
            parsed = ParsedYaml(lines, start, end)
        except BadYaml as bad:
            reported = True
            yield Unreadable(Location(lines.line_at(min(bad.offset, end - 1))), bad.cause)
            yield as_passage
        else:
            is_heading = start not in starts and as_passage.text.rstrip().endswith(":")
            yield from [as_passage] if is_heading else parsed.entries(documents)
    if not reported:
        yield Unreadable(Location(lines.line_at(error.offset)), error.cause)


def _yaml_cause(text: str, problem: str) -> str:
    if fields.BAD_BYTE in text:
        return "not valid in the file's encoding; name the right one with --encoding"
    if "'\\t'" in problem:
        return "not valid YAML: a tab is used to indent"
    if "'`'" in problem:
        return "not valid YAML: a line begins with a backtick, as a code fence does"
    if ":\N{NO-BREAK SPACE}" in text:
        return "not valid YAML: a no-break space follows a colon"
    return "not valid YAML: check the quotes and the indentation"


class ParsedYaml:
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
            offset = start + (mark.index if mark else getattr(error, "position", 0))
            raise BadYaml(_yaml_cause(text, str(getattr(error, "problem", ""))), offset) from None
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
            if event.anchor not in self._anchors:
                raise BadYaml("not valid YAML: `*` names no anchor; put the value in quotes", start)
            self._budget -= self._anchors[event.anchor].size
            if self._budget < 0:
                raise BadYaml("the YAML's aliases expand to too much data", start)
            return self._anchors[event.anchor]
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

    def _collection(self, start: int, depth: int, *, is_mapping: bool) -> Node:
        if depth >= 2 * MAX_NESTING:
            raise BadYaml("the YAML is nested too deeply", start)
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
