"""The keys and values that stand inside a text: in settings, JSON, YAML, XML, HTML and tables.

Nothing is parsed, since a note holds fragments of several formats. Each form is matched where it stands.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from memstore.detect.normalise import Span


class Form(Enum):
    BARE = auto()  # key: value, where the value's end is a guess
    QUOTED = auto()  # key: "value"
    TAGGED = auto()  # <key>value</key>, or a name beside a value
    CELL = auto()  # under a heading or beside a label, where a description may stand as well


class Pair(NamedTuple):
    key: str
    span: Span
    form: Form


# What may close a label or open its value: quotes, escaped or not, brackets, and Markdown or HTML emphasis.
CLOSERS = r"(?:\\{0,3}[\"']|[`*_\])]|</(?:b|strong|em|i|code|span|label)>){0,4}"
OPENERS = r"(?:\*\*(?=\s)|__(?=\s)|</(?:b|strong|span|label)>)?"
QUOTED = (
    r"""(?:\\{1,3}"([^"\n]{1,200}?)\\{1,3}"|"((?:[^"\\\n]|\\.){1,200}+)"|'([^'\n]{1,200})'(?!\w)"""
    r"""|`([^`\n]{1,200})`|[「«『] ?([^」»』\n]{1,200}?) ?[」»』])"""
)

_KEY = r"(?P<key>[\w.:/ -]{1,64}+)"
_ATTRIBUTES = r"(?:\s[^<>]{0,200}+)?"
_CONTENT = r"(?:<!\[CDATA\[(.{1,200}?)\]\]>|([^<>]{1,300}+))\s{0,40}</"
_NAME = r"(?:name|key|label|field|parameterkey)"
_VALUE = r"(?:value|val|content|default|parametervalue)"
_Q = r"\\{0,3}[\"']"
_BARE = (
    r"([^\s\"'|>{\[][^\n;|{}<\"]{0,159}?)(?=$|[\n;|{}<\"]|[,&] ?(?:[\w ]{1,24}[:=]|\"|\n)|(?<=\w{4})\. |\.$)"
)

# In each, the value is the last group that took part.
_TAGGED = [
    re.compile(regex, re.IGNORECASE)
    for regex in (
        rf"<(?P<key>[\w.:-]{{1,64}}+){_ATTRIBUTES}(?<!/)>\s{{0,40}}+{_CONTENT}(?P=key)",
        rf"<(?P<key>[\w.:-]{{1,64}}+)\s{{1,8}}{_VALUE}={QUOTED}",
        rf"\s(?:{_NAME}|type|id)={_Q}{_KEY}{_Q}[^<>]{{0,160}}?\s{_VALUE}={QUOTED}",
        rf"\s{_NAME}={_Q}{_KEY}{_Q}{_ATTRIBUTES}(?<!/)>(?:\s{{0,40}}+<value>)?{_CONTENT}",
        rf"{_NAME}>{_KEY}</[\w:]{{1,32}}>\s{{0,80}}+<[\w:]{{0,24}}(?:value|string|integer){_ATTRIBUTES}>{_CONTENT}",
        rf"\b{_NAME}(?:{_Q})? ?[:=] ?(?:{_Q})?{_KEY}(?:{_Q})?,?\s{{0,80}}+(?:{_Q})?{_VALUE}(?:{_Q})? ?[:=] ?"
        rf"(?:{QUOTED}|([^\s\"'][^\n]{{0,199}}))",
    )
]
_VALUE_FIRST = re.compile(
    rf"\s{_VALUE}=\"(?P<value>[^\"\n]{{1,200}}+)\"[^<>]{{0,160}}?\s(?:{_NAME}|type)=\"{_KEY}\"", re.IGNORECASE
)
_HTML_CELLS = re.compile(
    rf"<(?:t[dh]|dt){_ATTRIBUTES}>(?:<\w{{1,8}}>)?{_KEY}(?:</\w{{1,8}}>\s{{0,80}}+){{1,2}}"
    rf"(?=<[td]d{_ATTRIBUTES}>(?:<\w{{1,8}}>)?{_CONTENT})",
    re.IGNORECASE,
)
_SIGN = re.compile(r"[^:=\n]{0,24}+(=>?|:(?!//))")
_ASSIGNED = re.compile(rf"{OPENERS}[ \t]{{0,40}}+(?:\[?{QUOTED}|{_BARE})")
_KEY_BACKWARDS = re.compile(r"(?:[\\\"'`*\]) ]|>\w{1,6}/<){0,8}+([\w .'/\u0900-\u097f-]{1,48})")
_TABLES = {
    mark: re.compile(rf"^(?:[^\n{mark}]*+[{mark}][^\n]*+\n?){{{least},}}+", re.MULTILINE)
    for mark, least in (("|", 1), (",", 2), ("\t", 2), (";", 2))
}
_RULE = re.compile(r"[-|:+= ]+\r?")
_HEADING = re.compile(r"[\w\"*`#(). /-]{0,40}")
_PADDING = " \t\r\n"


def pairs(text: str, words: Iterable[Span]) -> Iterator[Pair]:
    """Keys with their values: at least those keys that end in one of the `words`.

    A key may begin with what precedes it, since only its end matters.
    """
    for start, end in dict.fromkeys(sign.span(1) for _, at in words if (sign := _SIGN.match(text, at))):
        key = _KEY_BACKWARDS.match(text[max(start - 56, 0) : start][::-1])
        if key and (match := _ASSIGNED.match(text, end)):
            form = Form.BARE if match.lastindex == _ASSIGNED.groups else Form.QUOTED
            yield Pair(key[1][::-1], _value(match), form)
    if "<" in text or "alue" in text:
        for regex in _TAGGED:
            yield from (Pair(match["key"], _value(match), Form.TAGGED) for match in regex.finditer(text))
        yield from (Pair(m["key"], m.span("value"), Form.TAGGED) for m in _VALUE_FIRST.finditer(text))
        yield from (Pair(match["key"], _value(match), Form.CELL) for match in _HTML_CELLS.finditer(text))
    for mark, regex in _TABLES.items():
        if mark in text and (mark == "|" or "\n" in text):
            for table in regex.finditer(text):
                yield from _table(text, table.span(), mark)


def _value(match: re.Match[str]) -> Span:
    return _stripped(match.string, *match.span(match.lastindex or 0), _PADDING)


def _stripped(text: str, start: int, end: int, padding: str) -> Span:
    end = start + len(text[start:end].rstrip(padding))
    return end - len(text[start:end].lstrip(padding)), end


def _table(text: str, span: Span, mark: str) -> Iterator[Pair]:
    """Each cell with its column's heading and, in Markdown, with the cell to its left."""
    cell = re.compile(rf'(?:"[^"\n]{{0,200}}+"|[^{mark}\n])*+')
    headings: list[str] = []
    start = span[0]
    for line in text[slice(*span)].split("\n"):
        cells, at, end = [], start, start + len(line)
        while at <= end and (match := cell.match(text, at, end)):
            cells.append(_unwrapped(text, *match.span()))
            at = match.end() + 1
        start = end + 1
        if _RULE.fullmatch(line):
            continue
        names = [text[a:b] for a, b in cells]
        if len(names) == len(headings):
            yield from (Pair(key, value, Form.CELL) for key, value in zip(headings, cells, strict=True))
        elif all(map(_HEADING.fullmatch, names)) and (mark == "|" or (all(names) and line[0] != " ")):
            headings = names
        if mark == "|":
            yield from (Pair(key, value, Form.CELL) for key, value in zip(names, cells[1:], strict=False))


def _unwrapped(text: str, start: int, end: int) -> Span:
    start, end = _stripped(text, start, end, _PADDING)
    for wrapper in ("**", "`", '"'):
        size = len(wrapper)
        if end - start > 2 * size and text.startswith(wrapper, start) and text.endswith(wrapper, start, end):
            start, end = start + size, end - size
    return start, end
