"""Values that a key inside the text gives away: in settings, JSON, YAML, XML, HTML and tables.

Nothing is parsed, since a note holds fragments of several formats. Each form is matched where it stands.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

from memstore.detect import shapes
from memstore.detect.fields import Field, field_for
from memstore.detect.keywords import Cue, either
from memstore.values.normalise import Normalised, Span


class Form(Enum):
    BARE = auto()  # key: value, where the value's end is a guess
    QUOTED = auto()  # key: "value"
    TAGGED = auto()  # <key>value</key>
    NAMED = auto()  # a name beside a value, which may also be a button's label
    LISTED = auto()  # in a list under a label
    CELL = auto()  # under a heading or beside a label, where a description may stand as well


# A key, and where and how its value is written.
Pair = tuple[str, Span, Form]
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
_NAME = r"(?:name|key|label|field|variable|parameterkey)"
_VALUE = r"(?:value|val|content|default|parametervalue)"
_Q = r"\\{0,3}[\"']"
_BARE = (
    r"([^\s\"'|>{\[][^\n;|{}<\"]{0,159}?)(?=$|[\n;|{}<\"]|[,&] ?(?:[\w ]{1,24}[:=]|\"|\n)|(?<=\w{4})\. |\.$)"
)

_NAME_IS = rf"\b{_NAME}(?:{_Q})? ?[:=] ?(?:{_Q})?"
_VALUE_IS = rf"{_VALUE}(?:{_Q})? ?[:=] ?"
_SAME_RECORD = rf"(?:(?!\n\s{{0,40}}- |\n\n|{_NAME_IS})[^{{}}]){{1,160}}?"

# In each, the value is the group `value`, or else the last group that took part.
_TAGGED = re.compile(rf"<(?P<key>[\w.:-]{{1,64}}+){_ATTRIBUTES}(?<!/)>\s{{0,40}}+{_CONTENT}(?P=key)")
_NAMED = [
    re.compile(regex, re.IGNORECASE)
    for regex in (
        rf"<(?P<key>[\w.:-]{{1,64}}+)\s{{1,8}}{_VALUE}={QUOTED}",
        rf"\s(?:{_NAME}|type|id)={_Q}{_KEY}{_Q}[^<>]{{0,160}}?\s{_VALUE}={QUOTED}",
        rf"\s{_NAME}={_Q}{_KEY}{_Q}{_ATTRIBUTES}(?<!/)>(?:\s{{0,40}}+<value>)?{_CONTENT}",
        rf"{_NAME}>{_KEY}</[\w:]{{1,32}}>\s{{0,80}}+<[\w:]{{0,24}}(?:value|string|integer){_ATTRIBUTES}>{_CONTENT}",
        rf"{_NAME_IS}{_KEY}{_SAME_RECORD}\b{_VALUE_IS}(?:{QUOTED}|([^\s\"'][^\n]{{0,199}}))",
        rf"\s{_VALUE}=\"(?P<value>[^\"\n]{{1,200}}+)\"[^<>]{{0,160}}?\s(?:{_NAME}|type)=\"{_KEY}\"",
        rf"(?:\{{\s{{0,40}}+|- )[\"']?{_VALUE_IS}[\"']?(?P<value>[^\"'\n]{{1,200}}+)"
        rf"{_SAME_RECORD}{_NAME_IS}{_KEY}",
    )
]
# After a label in the plural: the rest of its line, or the sign before items on the same line.
_ABOVE_LIST = re.compile(
    rf"(?i)(?<=[^s]s)(?: (?:{either('qualifiers')}|are|by|that|used)\b[^\n.:]{{0,40}}| \([^\n()]{{1,40}}\))?"
    r"[:*\] ]{0,4}\r?\n(?:\r?\n)?"
)
_BEFORE_ITEMS = re.compile(r"(?i)(?<=[^s]s)[\"'*]{0,2} ?[:=] ?\{?")
_INLINE_ITEM = re.compile(
    r"""\s{0,40}+["']?(?P<label>[\w-]{1,32}+)["']?(?:[:=] ?| (?=\S{0,64}\d))["']?"""
    r"""(?P<value>[^\s"',;}]{1,400}(?<!\.))["']?[,;]?"""
)
_ITEM = re.compile(
    r"""
    (?P<lead> [ \t]{0,16}+ (?P<bullet> [-*+•][ ] | \d{1,3}[.)][ ] )? )
    (?: (?P<label> [^\n:=]{1,48}? ) (?: [:=] | [ ][-→] ) \*{0,2} [ ]++ | \w{1,48}= )?
    (?: [`"']? (?P<value> [^\s`"']{4,400}? ) [`"']? ,? (?: [ ][(\#] [^\n]*+ )? [ \r]*+
      | (?(label) [^\n]*+ | (?(bullet) [^\n]++ | (?!) ) )  # an item with words in place of a value
    ) $ \n?
    """,
    re.MULTILINE | re.VERBOSE,
)
_NO_SECRET = re.compile(rf"(?i)(?:\b|_){either('labels_of_no_secret')}\W*$")
_HTML_ROW = re.compile(r"<(?:t[rdh]|dt)\b(?:[^<]|<(?!tr\b|dt\b))*+", re.IGNORECASE)
_HTML_CELL = re.compile(rf"<(?:t[dh]|d[dt]){_ATTRIBUTES}>(?:<\w{{1,8}}>)?([^<]*+)", re.IGNORECASE)
_SIGN = re.compile(r"[^:=\n]{0,24}+(=>?|:(?!//))")
_ASSIGNED = re.compile(rf"{OPENERS}[ \t]{{0,40}}+(?:\[?{QUOTED}|{_BARE})")
_KEY_BACKWARDS = re.compile(r"(?:[\\\"'`*\]) ]|>\w{1,6}/<){0,8}+([\w .'/\u0900-\u097f-]{1,48})")
_TABLES = {
    mark: re.compile(rf"^(?:[^\n{mark}]*+[{mark}][^\n]*+\n?){{{least},}}+", re.MULTILINE)
    for mark, least in (("|", 1), (",", 2), ("\t", 2), (";", 2))
}
_RULE = re.compile(r"[-|:+= ]+\r?")
_HEADING = re.compile(r"[\w\"*`#(). /-]{0,40}")
_REMARK = re.compile(r"^[a-z]+ [a-z]|(?: [a-z]{2,}){3}")
_PADDING = " \t\r\n"


def find_fields(view: Normalised, words: Sequence[Span]) -> Iterator[tuple[Field, Span]]:
    """The values that the text's own markup gives away. `words` are where those of `FIELDS` stand."""
    for key, span, form in _pairs(view.cased, words):
        value = view.cased[slice(*span)]
        field = field_for(key, value)
        if field and _counts(field, value, form):
            yield field, span


def _counts(field: Field, value: str, form: Form) -> bool:
    """A text has labels, descriptions and code where metadata has only values."""
    if form is Form.LISTED:
        if field.detector == Cue.KEY.value:
            return shapes.is_random(value) or shapes.is_passwordlike(value)
        return field.sensitivity == "credential" and shapes.is_literal(value) and not shapes.is_remark(value)
    if field.sensitivity != "credential":
        if form is Form.BARE and _REMARK.search(value):
            return False
        return not (field.needs_record and form in (Form.BARE, Form.CELL))
    if form in (Form.BARE, Form.QUOTED):
        return False  # `find_passwords` reads these, and can tell a variable from a value
    if form is Form.CELL and (len(value) < 4 or shapes.is_remark(value)):
        return False
    return not shapes.is_message(value) and (form is Form.TAGGED or not shapes.is_label(value))


def _pairs(text: str, words: Sequence[Span]) -> Iterator[Pair]:
    """Keys with their values: at least those keys that end in one of the `words`.

    A key may begin with what precedes it, since only its end matters.
    """
    for start, end in dict.fromkeys(sign.span(1) for _, at in words if (sign := _SIGN.match(text, at))):
        key = _KEY_BACKWARDS.match(text[max(start - 56, 0) : start][::-1])
        if key and (match := _ASSIGNED.match(text, end)):
            form = Form.BARE if match.lastindex == _ASSIGNED.groups else Form.QUOTED
            yield key[1][::-1], _value(match), form
    yield from _listed(text, words)
    if "<" in text or "alue" in text:
        yield from ((match["key"], _value(match), Form.TAGGED) for match in _TAGGED.finditer(text))
        for regex in _NAMED:
            yield from ((match["key"], _value(match), Form.NAMED) for match in regex.finditer(text))
        rows = (list(map(_value, _HTML_CELL.finditer(text, *row.span()))) for row in _HTML_ROW.finditer(text))
        yield from _cells(text, rows, labelled=True)
    for mark, regex in _TABLES.items():
        if mark in text and (mark == "|" or "\n" in text):
            for table in regex.finditer(text):
                yield from _cells(text, _rows(text, table.span(), mark), labelled=mark == "|")


def _listed(text: str, words: Sequence[Span]) -> Iterator[Pair]:
    """The items of each list that one of the `words` heads."""
    read = 0
    for _, end in words:
        key = text[max(end - 48, 0) : end].rpartition("\n")[2]
        # After ": " the word is a value on its line, and no label.
        for item in _items(text, end) if end >= read and not re.search(r": [^{]*$| - ", key) else ():
            read = item.end()
            if item["value"] and not _NO_SECRET.search(item["label"] or ""):
                yield key, item.span("value"), Form.LISTED


def _items(text: str, label_end: int) -> Iterator[re.Match[str]]:
    if heading := _ABOVE_LIST.match(text, label_end):
        item = first = _ITEM.match(text, heading.end())
        while item and first and len(item["lead"]) >= len(first["lead"]):  # until one stands further left
            yield item
            item = _ITEM.match(text, item.end())
    elif item := _BEFORE_ITEMS.match(text, label_end):
        while item := _INLINE_ITEM.match(text, item.end()):
            yield item


def _value(match: re.Match[str]) -> Span:
    if "value" in match.re.groupindex:
        return match.span("value")
    return _stripped(match.string, *match.span(match.lastindex or 0))


def _stripped(text: str, start: int, end: int) -> Span:
    end = start + len(text[start:end].rstrip(_PADDING))
    return end - len(text[start:end].lstrip(_PADDING)), end


def _rows(text: str, span: Span, mark: str) -> Iterator[list[Span]]:
    cell = re.compile(rf'(?:"[^"\n]{{0,200}}+"|[^{mark}\n])*+')
    start = span[0]
    for line in text[slice(*span)].split("\n"):
        cells, at, end = [], start, start + len(line)
        while at <= end and (match := cell.match(text, at, end)):
            cells.append(_unwrapped(text, *match.span()))
            at = match.end() + 1
        start = end + 1
        is_code = mark != "|" and line.startswith("  ")  # a list of arguments
        if not (is_code or _RULE.fullmatch(line)):
            yield cells


def _cells(text: str, rows: Iterable[list[Span]], *, labelled: bool) -> Iterator[Pair]:
    """Each cell with its column's heading and, if rows may be `labelled`, with the cell to its left."""
    headings: list[str] = []
    for cells in rows:
        names = [text[start:end] for start, end in cells]
        if len(names) == len(headings):
            yield from ((key, value, Form.CELL) for key, value in zip(headings, cells, strict=True))
        elif all(map(_HEADING.fullmatch, names)) and (labelled or all(names)):
            headings = names
        if labelled and not (names is headings and sum(map(bool, names)) > 2):
            yield from ((key, value, Form.CELL) for key, value in zip(names, cells[1:], strict=False))


def _unwrapped(text: str, start: int, end: int) -> Span:
    start, end = _stripped(text, start, end)
    for wrapper in ("**", "`", '"'):
        size = len(wrapper)
        if end - start > 2 * size and text.startswith(wrapper, start) and text.endswith(wrapper, start, end):
            start, end = start + size, end - size
    return start, end
