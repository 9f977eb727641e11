"""Move the values of a memory file into the store, and leave their refs. The command is `memstore redact`.

The file is cut into fragments that know their offsets, so only a value's own characters change. `Finder` says
which spans must move: what the detectors find in each fragment, what the audit finds in each record, and
every repeat of those. `Plan` then moves them, into the store first and only then out of the file.
"""

import glob
import os
import re
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from memstore.admission.inspection import Inspector, with_doubts
from memstore.admission.repeats import Value, values_at
from memstore.admission.rules import CheckFailed
from memstore.audit.translation import BrokenRecord, Translation, is_export
from memstore.audit.vocabulary import Vocabulary
from memstore.detect import is_common_word
from memstore.files import UNFINISHED, encoding_of, replacing
from memstore.model.classes import MARKER, VALUE_REF, by_precedence, marker
from memstore.model.errors import InvalidInput
from memstore.model.record import Record, Span
from memstore.sources.discovery import Source
from memstore.sources.entries import (
    WHOLE_SOURCE,
    Entry,
    NotMemory,
    Passage,
    ReadOptions,
    SourceRecord,
    Unreadable,
)
from memstore.sources.fields import as_text
from memstore.sources.files import text_format
from memstore.sources.offsets import LINE_END, Fragment, Joined, Lines, json_fragments
from memstore.sources.sqlite_files import MAGIC
from memstore.store.engine import Engine
from memstore.store.importing import ImportValue, import_values
from memstore.values.matcher import Matcher
from memstore.values.spans import overlapping, replaced

_HEAD_CHARS, _HEAD_LINES = 1 << 22, 50
MAX_BYTES = 64 * 1024 * 1024
# As long as a ref, to see how the text reads once a value has moved.
_STAND_IN = "memref_" + "a" * 16
# The overlap is longer than a private key, so that one of two windows has all of it.
_WINDOW, _OVERLAP = 200_000, 16_000
# Anything shorter, such as a PIN, stands elsewhere in a long file by chance.
_SHORTEST_REPEAT = 6
_ONE_MEMORY = 4000
_GAP = "…"
_SIDE_CHARS, _TITLE_CHARS = 160, 120
_NEIGHBOURS = 3
_NO_WORD = re.compile(rf"{MARKER.pattern}|{VALUE_REF.pattern}|[\x00\ufeff\ud800-\udfff]")
# A heading, or a line that introduces those below it.
_TITLE = re.compile(r"(?:^\ufeff?|(?<=[\r\n])) {0,3}(?:#{1,6}[ \t]+([^\r\n]+)|([^\r\n]+):[*_ \t]*(?=[\r\n]))")


class ValueSpan(NamedTuple):
    """A part of a fragment's text that holds a value, or may."""

    start: int
    end: int
    sensitivity: str
    kind: str = ""
    unsure: bool = False


def value_at(fragment: Fragment, span: ValueSpan) -> Value:
    text = fragment.text[span.start : span.end]
    return Value(text, span.sensitivity, "unsure" if span.unsure else "value", span.kind)


def merged(spans: Iterable[ValueSpan]) -> list[ValueSpan]:
    """In order. Those that overlap become one, which needs the clearance of the most guarded."""
    return [
        ValueSpan(
            start,
            end,
            by_precedence(one.sensitivity for one in group)[0],
            group[0].kind if len({one[2:4] for one in group}) == 1 else "",
            any(one.unsure for one in group),
        )
        for start, end, group in overlapping(spans, lambda one: one[:2])
    ]


class KnownValue(NamedTuple):
    """A value that the audit finds, and the first and last lines that it can be on."""

    value: Value
    first: int
    last: int


class Search:
    """Finds values that are already known in a file's fragments."""

    def __init__(self, fragments: Sequence[Fragment]) -> None:
        self._joined = Joined(fragments)
        self._text = self._joined.text

    def _placed(self, start: int, end: int, value: Value) -> Iterator[tuple[Fragment, ValueSpan]]:
        fragment, at = self._joined.at(start)
        if at + end - start <= len(fragment.text):
            unsure = value.extent != "value"
            yield fragment, ValueSpan(at, at + end - start, value.sensitivity, value.kind, unsure)

    def repeats(self, values: Sequence[Value]) -> Iterator[tuple[Fragment, ValueSpan]]:
        for start, end, at in Matcher([value.text for value in values]).find(self._text):
            for fragment, span in self._placed(start, end, values[at]):
                # Six digits of a timestamp or a vector are not the code that they happen to spell.
                around = self._text[max(start - 1, 0) : start] + " " + self._text[end : end + 1]
                by_chance = values[at].text.isdigit() and any(map(str.isdigit, around))
                if not (by_chance or (fragment.is_number and end - start < len(fragment.text))):
                    yield fragment, span

    def in_records(
        self, known_values: Iterable[KnownValue], lines: Lines, placed: Collection[str]
    ) -> Iterator[tuple[Fragment, ValueSpan]]:
        """Each value on its own record's lines, where even a short one counts. `placed` are found already."""
        for value, first, last in dict.fromkeys(known_values):
            start, end = self._offset(lines.start_of(first)), self._offset(lines.start_of(last + 1))
            is_short = value.extent == "value" and not is_distinctive(value)
            # A PIN that stands again in its own memory is the PIN. An everyday word is there by chance.
            repeats = is_short and end - start < _ONE_MEMORY and len(value.text) > 3
            if value.text in placed and (is_common_word(value.text) or not repeats):
                continue
            # Any white space will do between its words, since a reader drops indents.
            words = r"\s+".join(map(re.escape, value.text.split()))
            pattern = re.compile(rf"(?<!\w){words}(?!\w)" if is_short else words, re.ASCII)
            for match in pattern.finditer(self._text, start, end):
                for fragment, span in self._placed(*match.span(), value):
                    if not fragment.is_number or (fragment.text == value.text and value.text not in placed):
                        yield fragment, span

    def _offset(self, in_file: int) -> int:
        """The start of a line as an offset in the joined text. Only a plain file's fragment spans lines."""
        fragments, starts = self._joined.fragments, self._joined.starts
        if len(fragments) == 1 and fragments[0].text is fragments[0].written:
            return starts[0] + max(in_file - fragments[0].start, 0)
        return starts[bisect_left(fragments, in_file, key=lambda fragment: fragment.in_file(0))]


def is_distinctive(value: Value) -> bool:
    return value.extent == "value" and len(value.text) >= _SHORTEST_REPEAT and not is_common_word(value.text)


class Placed(NamedTuple):
    """The spans of each fragment, by what happens to them."""

    # The values, in order and not overlapping.
    moving: dict[Fragment, list[ValueSpan]]
    # The passages that are only suspected.
    staying: dict[Fragment, list[ValueSpan]]
    # Both, and whatever else may be a value again: none of it is shown, or stored in the open.
    hidden: dict[Fragment, list[ValueSpan]]


class Finder:
    """Decides which spans of a file move. With `unsure`, so does a passage that only may hold a value."""

    def __init__(self, inspector: Inspector, *, unsure: bool) -> None:
        self._inspector, self._unsure = inspector, unsure
        self._vocabulary = Vocabulary(inspector.rulebook.classes)
        # Most strings of a JSON file are its keys, over and over.
        self._scan = lru_cache(maxsize=4096)(self._scan_text)

    def known_values(self, entries: Iterable[Entry]) -> Iterator[KnownValue]:
        """What the audit finds. It judges a whole record, so it sees what no one fragment shows."""
        for entry in entries:
            if isinstance(entry, SourceRecord | Passage):
                location = entry.location
                for value in dict.fromkeys(self._values_in(entry)):
                    yield KnownValue(value, *(location.lines_with(value.text) or (1, 1)))

    def _values_in(self, entry: SourceRecord | Passage) -> Iterator[Value]:
        if isinstance(entry, Passage):
            yield from self._located(entry.text)
            return
        try:
            memory = Translation(entry, self._vocabulary).memory
        except BrokenRecord:
            yield from self._located(as_text(entry.fields))
            return
        fields: dict[str, Any] = {name: memory[name] for name in ("text", "metadata") if name in memory}
        if len(fields["text"]) > _WINDOW:
            return  # the fragments have it
        yield from values_at(fields, self._withheld(fields))
        if entry.context:
            whole = {"text": entry.context + fields["text"]}
            own = (s for s in self._withheld(whole) if s.extent == "value" and s.start >= len(entry.context))
            yield from values_at(whole, own)

    def _withheld(self, fields: dict[str, Any]) -> list[Span]:
        """What is located in one memory and, beside a credential, whatever else could be one."""
        return list(with_doubts(Record("", "", fields, spans=tuple(self._spans(fields)))).spans)

    def _located(self, text: str) -> Iterator[Value]:
        for found in self._scan(text, None, False):
            if not found.unsure:
                yield Value(text[found.start : found.end], found.sensitivity, "value", found.kind)

    def _spans(self, fields: dict[str, Any]) -> list[Span]:
        try:
            return self._inspector.located(Record("", "", fields))
        except CheckFailed as error:
            raise InvalidInput(str(error)) from None

    def _scan_text(self, text: str, key: str | None, is_key: bool) -> list[ValueSpan]:
        found, start = [], 0
        while True:
            window = text[start : start + _WINDOW]
            fields = {"metadata": {window: None} if is_key else {key: window}} if key or is_key else None
            found += [
                ValueSpan(start + s.start, start + s.end, s.sensitivity, s.kind, s.extent != "value")
                for s in self._spans(fields or {"text": window})
                if is_key or s.path[-1] is not None
            ]
            if start + _WINDOW >= len(text):
                return found
            # From the start of a line, since the tail of a word can look like a value of its own.
            start += _WINDOW - _OVERLAP
            start = text.rfind("\n", start - _OVERLAP, start) + 1 or start

    def place(
        self, fragments: Sequence[Fragment], known_values: Sequence[KnownValue], lines: Lines
    ) -> Placed:
        moving: dict[Fragment, list[ValueSpan]] = {}
        staying: dict[Fragment, list[ValueSpan]] = {}

        def add(found: Iterable[tuple[Fragment, ValueSpan]]) -> list[Fragment]:
            """Gives the fragments in which more is now to move."""
            touched: dict[Fragment, list[ValueSpan]] = {}
            for fragment, span in found:
                if fitted := _fitted(fragment, span):
                    into = staying if fitted.unsure and not self._unsure else moving
                    if fragment not in touched:
                        touched[fragment] = list(moving.get(fragment, ()))
                    into.setdefault(fragment, []).append(fitted)
            moving.update({fragment: merged(moving[fragment]) for fragment in touched if fragment in moving})
            return [fragment for fragment, before in touched.items() if moving.get(fragment, []) != before]

        search = Search(fragments)
        changed = add(self._detect(fragments, moving))
        placed = {value.text for value in (*_values(moving), *_values(staying))}
        changed += add(search.in_records(known_values, lines, placed))
        known = [known_value.value for known_value in known_values]
        changed += add(self._named_from_above(fragments, {value.text for value in known}))
        sought: set[str] = set()
        # Without a value, what stood beside it reads differently. A second run must find nothing.
        while True:
            known += (value_at(fragment, span) for fragment in changed for span in moving[fragment])
            fresh = {v.text: v for v in known if v.text not in sought and is_distinctive(v)}
            sought.update(fresh)
            changed += add(search.repeats(list(fresh.values())))
            known = []
            if not (changed := add(list(self._detect(dict.fromkeys(changed), moving)))):
                break
        hidden = {
            fragment: [*moving.get(fragment, ()), *staying.get(fragment, ())] for fragment in moving | staying
        }
        short = {
            v for v in _values(moving) if len(v.text) > 2 and v.text not in sought and v.extent == "value"
        }
        for fragment, span in search.repeats([v for v in short if not is_common_word(v.text)]):
            hidden.setdefault(fragment, []).append(span)
        return Placed(moving, {fragment: merged(found) for fragment, found in staying.items()}, hidden)

    def _named_from_above(
        self, fragments: Iterable[Fragment], known: set[str]
    ) -> Iterator[tuple[Fragment, ValueSpan]]:
        """A number may equal a value by chance, but not if an outer key names it too."""
        for fragment in fragments:
            for key in fragment.keys[:-1] if fragment.is_number and fragment.text in known else ():
                yield from ((fragment, found) for found in self._scan(fragment.text, key.text, False))

    def _detect(
        self, fragments: Iterable[Fragment], moving: dict[Fragment, list[ValueSpan]]
    ) -> Iterator[tuple[Fragment, ValueSpan]]:
        """In each fragment as it will be, once what is to move has moved."""
        for fragment in fragments:
            gone = list(moving.get(fragment, ()))
            text = replaced(fragment.text, ((s.start, s.end, _STAND_IN) for s in gone))
            shifts = [0, *accumulate(s.end - s.start - len(_STAND_IN) for s in gone)]
            starts = [s.start - shift for s, shift in zip(gone, shifts, strict=False)]
            for found in self._scan(text, fragment.key, fragment.is_key):
                first, last = bisect_right(starts, found.start), bisect_right(starts, found.end - 1)
                start, end = found.start + shifts[first], found.end + shifts[last]
                if first and found.start < starts[first - 1] + len(_STAND_IN):
                    start = gone[first - 1].start
                yield fragment, found._replace(start=start, end=max(end, gone[last - 1].end if last else 0))


def _values(spans: dict[Fragment, list[ValueSpan]]) -> Iterator[Value]:
    return (value_at(fragment, span) for fragment, found in spans.items() for span in found)


def _fitted(fragment: Fragment, span: ValueSpan) -> ValueSpan | None:
    """All of a number; no white space at either end; and never a part of a ref that is already there."""
    start, end = (0, len(fragment.text)) if fragment.is_number else span[:2]
    for ref in VALUE_REF.finditer(
        fragment.text, max(start - len(_STAND_IN) + 1, 0), end + len(_STAND_IN) - 1
    ):
        start, end = min(start, ref.start()), max(end, ref.end())
    text = fragment.text[start:end]
    if not VALUE_REF.sub("", text).strip():
        return None
    return span._replace(start=end - len(text.lstrip()), end=start + len(text.rstrip()))


class Labeller:
    """Gives the words that stood around a value, to find it by in the store. They hold no other value.

    `hidden` is everything that holds a value or may, whether or not it is to move.
    """

    def __init__(self, hidden: Mapping[Fragment, Sequence[ValueSpan]]) -> None:
        self._hidden = hidden
        self._blanked = cache(self._blank)

    def _blank(self, fragment: Fragment) -> tuple[str, list[tuple[int, str]]]:
        """The text, as long as it was but with NULs for what is hidden; and its titles, by where they end."""
        gaps = merged(self._hidden.get(fragment, ()))
        text = replaced(fragment.text, ((s.start, s.end, "\0" * (s.end - s.start)) for s in gaps))
        return text, [(title.end(), title[1] or title[2]) for title in _TITLE.finditer(text)]

    def around(self, fragment: Fragment, span: ValueSpan) -> tuple[str, str]:
        """What stands before and after it on its line, under its title or its neighbours and key."""
        text, titles = self._blanked(fragment)
        before = LINE_END.split(text[max(span.start - _SIDE_CHARS, 0) : span.start])[-1]
        after = LINE_END.split(text[span.end : span.end + _SIDE_CHARS])[0]
        at = bisect_right(titles, span.start, key=lambda title: title[0])
        key, neighbours = self._beside(fragment)
        title = _words(titles[at - 1][1] if at else neighbours)[: 2 * _TITLE_CHARS].strip()
        before = f"{_words(key)}: {_words(before).lstrip()}" if key else _words(before).lstrip()
        return f"{title}\n{before}" if title else before, _words(after).rstrip()

    def _beside(self, fragment: Fragment) -> tuple[str, str]:
        """In JSON: its key, and the strings beside it, such as the name of an account."""
        # A memory's text stands beside the key of its metadata.
        near = dict.fromkeys(other for one in (*fragment.keys[-2:-1], fragment) for other in _near(one))
        words = [self._blanked(other)[0][:_TITLE_CHARS] for other in near if other is not fragment]
        keys = [self._blanked(key)[0][-_TITLE_CHARS:] for key in fragment.keys]
        return " ".join(keys), ", ".join(filter(lambda word: word.strip("\0"), words))


def _near(fragment: Fragment) -> Sequence[Fragment]:
    at = bisect_right(fragment.siblings, fragment.start, key=lambda other: other.start)
    return fragment.siblings[max(at - _NEIGHBOURS - 1, 0) : at + _NEIGHBOURS]


def _words(text: str) -> str:
    return re.sub(f"{_GAP}+", _GAP, re.sub(r"\s+", " ", _NO_WORD.sub(_GAP, text)))


@dataclass(frozen=True, repr=False)
class TextFile:
    """A file, read so that it can be written again byte for byte."""

    # With links followed, so that a link stays one.
    path: Path
    # Line ends and any byte-order mark are still in it.
    text: str
    codec: str

    @classmethod
    def read(cls, path: Path, data: bytes, encoding: str | None = None) -> "TextFile":
        """`encoding` is for a file that does not name its own with a byte-order mark."""
        own = encoding_of(data)
        marked = {"utf-8-sig": ["utf-8"], **{n: [f"{n}-le", f"{n}-be"] for n in ("utf-16", "utf-32")}}
        codec = next((c for c in marked.get(own, ()) if data.startswith("\ufeff".encode(c))), encoding or own)
        try:
            if (text := data.decode(codec)).encode(codec) == data:
                return cls(path.resolve(), text, codec)
        except UnicodeError:
            pass
        raise InvalidInput(f"it is not valid {codec}; name its encoding with --encoding")

    def require_replaceable(self) -> None:
        if self.path.stat().st_nlink > 1:
            raise InvalidInput("it has another name (a hard link), under which the values would stay")
        if not os.access(self.path.parent, os.W_OK):
            raise InvalidInput("its folder cannot be written to")

    def require_unchanged(self) -> None:
        if self.path.read_bytes() != self.text.encode(self.codec):
            raise InvalidInput("it changed meanwhile; run this again")

    def replace(self, text: str) -> None:
        """A reader, and a crash at any moment, meets the old file or the new one."""
        folder, prefix = self.path.parent, f".{self.path.name[:40]}."
        for left_by_a_crash in folder.glob(f"{glob.escape(prefix)}*{UNFINISHED}"):
            left_by_a_crash.unlink(missing_ok=True)
        with replacing(self.path) as unfinished:
            with open(unfinished, "xb", opener=partial(os.open, mode=0o600)) as stream:
                old, new = self.path.stat(), unfinished.stat()
                if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.chown(unfinished, old.st_uid, old.st_gid)
                # Before the write, which then dates the file: git and rsync go by its time.
                shutil.copystat(self.path, unfinished)
                stream.write(text.encode(self.codec))
                stream.flush()
                os.fsync(stream.fileno())
            self.require_unchanged()


@dataclass(frozen=True, repr=False)
class Move:
    """One place where a value stands."""

    line: int
    fragment: Fragment
    span: ValueSpan
    before: str
    after: str

    @property
    def value(self) -> Value:
        return value_at(self.fragment, self.span)

    @property
    def shown(self) -> str:
        return self.before.rpartition("\n")[2] + marker(self.span.sensitivity) + self.after

    def edit(self, ref: str) -> tuple[int, int, str]:
        start, end = map(self.fragment.in_file, self.span[:2])
        return start, end, self.fragment.spelling(ref)


class Left(NamedTuple):
    """Something that stays in the file. Without a line, it is all of the file."""

    line: int | None
    why: str


@dataclass(repr=False)
class Plan:
    file: TextFile | None = None
    moves: list[Move] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    # The values that show only once these have moved, and a way to plan the same file as it is by then.
    later: set[Value] = field(default_factory=set)
    again: Callable[[], "Plan | None"] = lambda: None

    def carry_out(self, engine: Engine, namespace: str) -> tuple[list[tuple[Move, str]], list[Left]]:
        """Each move that was made, with its ref, and those that the gate did not let in.

        Without its values a file can read differently and show another, so it is planned until none is new.
        """
        moved, left = self._move(engine, namespace)
        done, stay = moved, set[str]()
        plan: Plan | None = self
        while plan and done:
            stay |= {move.value.text for move in plan.moves} - {move.value.text for move, _ in done}
            if plan := self.again():
                plan.moves = [move for move in plan.moves if move.value.text not in stay]
                done, refused = plan._move(engine, namespace)
                moved, left = moved + done, left + refused
        return moved, left

    def _move(self, engine: Engine, namespace: str) -> tuple[list[tuple[Move, str]], list[Left]]:
        if self.file is None or not self.moves:
            return [], []
        self.file.require_unchanged()
        source = str(self.file.path).encode(errors="replace").decode()
        imports: dict[str, ImportValue] = {}
        for move in self.moves:
            imports.setdefault(
                move.value.text, ImportValue(move.before, move.value, move.after, source, namespace)
            )
        import_values(engine, list(imports.values()))
        results = [(move, imports[move.value.text]) for move in self.moves]
        moved = [(move, result.ref) for move, result in results if result.ref]
        if moved:
            self.file.replace(replaced(self.file.text, (move.edit(ref) for move, ref in moved)))
        return moved, [Left(move.line, result.problem) for move, result in results if not result.ref]


def plan_for(source: Source, finder: Finder, options: ReadOptions) -> Plan | None:
    """None if the audit takes it for no memory file. If it cannot be done, `InvalidInput` says why."""
    path, seen = Path(source.name), _Seen()
    if source.read is None:
        return None
    if source.size > MAX_BYTES:
        if next(seen.watch(source.entries()), None) is None or seen.is_other:
            return None
        raise InvalidInput(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    known_values = list(finder.known_values(seen.watch(source.entries())))
    if not seen.any or (seen.is_other and not known_values):
        return None
    data = path.read_bytes() if source.content is None else source.content
    is_other = data.startswith(MAGIC) or seen.is_other or seen.is_export
    file = None if is_other else TextFile.read(path, data, options.encoding)
    fragments = _fragments(file.text, path.suffix.lower(), options) if file else None
    if file is None or fragments is None:
        why = "it holds values, but only Markdown, text, JSON and JSON Lines memory files are rewritten"
        return Plan(left=[Left(None, why)] if known_values else [])

    lines = Lines(file.text)
    moving, staying, hidden = finder.place(fragments, known_values, lines)
    plan = Plan(file if moving else None)
    if moving:
        # Without its values a file can read differently and show more. Those must not be in a label.
        edits = (
            Move(0, one, span, "", "").edit(_STAND_IN) for one in fragments for span in moving.get(one, ())
        )
        result = replace(source, content=replaced(file.text, edits).encode(file.codec))
        if (then := plan_for(result, finder, options)) and then.moves:
            plan.later = then.later | {move.value for move in then.moves}
            plan.again = partial(plan_for, source, finder, options)
            for fragment, span in Search(fragments).repeats(list(plan.later)):
                hidden.setdefault(fragment, []).append(span)
    labeller = Labeller(hidden)
    for fragment in fragments:
        for span in moving.get(fragment, ()):
            line = lines.line_at(fragment.in_file(span.start))
            plan.moves.append(Move(line, fragment, span, *labeller.around(fragment, span)))
        for span in staying.get(fragment, ()):
            why = f"a passage may hold a value ({span.sensitivity}); --unsure moves all of it"
            plan.left.append(Left(lines.line_at(fragment.in_file(span.start)), why))
    if moving:
        file.require_replaceable()
    return plan


def _fragments(text: str, suffix: str, options: ReadOptions) -> Sequence[Fragment] | None:
    head = text[:_HEAD_CHARS].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    kind = text_format(head.split("\n", _HEAD_LINES)[:_HEAD_LINES], suffix, options)
    if kind in ("json", "jsonl"):
        return list(json_fragments(text))
    body = text.removeprefix("\ufeff")
    return None if kind else [Fragment(body, body, len(text) - len(body))]


@dataclass
class _Seen:
    """What a source's entries say of the source itself."""

    any: bool = False
    is_other: bool = False
    # An export says where its values are, and would not import again with refs in their place.
    is_export: bool = False

    def watch(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if isinstance(entry, Unreadable) and entry.location == WHOLE_SOURCE:
                raise InvalidInput(entry.cause)
            self.any = True
            self.is_other |= isinstance(entry, NotMemory)
            self.is_export |= isinstance(entry, SourceRecord) and is_export(entry.fields)
            yield entry
