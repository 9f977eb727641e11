"""Move the values of a memory file into the store, and leave their refs. The command is `memstore redact`.

The file is cut into fragments that know their offsets, so only a value's own characters change. `Finder` says
what the detectors find in a fragment or a record, and `FileValues` where that and each repeat stands.
`Plan` then moves the values, into the store first and only then out of the file.
"""

import glob
import os
import re
import shutil
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

from memstore.admission.inspection import Inspector, with_doubts
from memstore.admission.repeats import Value, values_at
from memstore.admission.rules import CheckFailed
from memstore.audit.translation import BrokenRecord, Translation, is_export
from memstore.audit.vocabulary import Vocabulary
from memstore.detect.keywords import is_common_word
from memstore.files import UNFINISHED, encoding_of, replacing
from memstore.model.classes import MARKER, VALUE_REF, by_precedence, marker
from memstore.model.errors import InvalidInput
from memstore.model.record import Record, Span
from memstore.sources.archives import COMPRESSED
from memstore.sources.discovery import Source
from memstore.sources.entries import WHOLE_SOURCE, NotMemory, Passage, ReadOptions, SourceRecord, Unreadable
from memstore.sources.fields import as_text
from memstore.sources.files import text_format
from memstore.sources.offsets import LINE_END, Fragment, Joined, Lines, json_fragments
from memstore.sources.sqlite_files import MAGIC
from memstore.sources.stores import is_author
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

# A value that the audit finds, and the first and last lines that it can be on.
KnownValue = tuple[Value, int, int]
# Something that stays in the file: its line, or None for all of the file, and why.
Left = tuple[int | None, str]


class Match(NamedTuple):
    """A part of a fragment's text that holds a value, or may."""

    fragment: Fragment
    start: int
    end: int
    # What it was found as, for its class, extent and kind.
    like: Value | Span

    @property
    def value(self) -> Value:
        like = self.like
        return Value(self.fragment.text[self.start : self.end], like.sensitivity, like.extent, like.kind)

    def edit(self, ref: str) -> tuple[int, int, str]:
        return self.fragment.in_file(self.start), self.fragment.in_file(self.end), self.fragment.spelling(ref)


def _merged(places: Iterable[Match]) -> list[Match]:
    """Of one fragment, in order. Those that overlap become one, which needs the clearance of them all."""
    merged = []
    for start, end, group in overlapping(places, lambda one: (one.start, one.end)):
        found = [one.like for one in group]
        is_sure = all(one.extent == "value" for one in found)
        kind = found[0].kind if len({(one.sensitivity, one.kind) for one in found}) == 1 else ""
        sensitivity = by_precedence(one.sensitivity for one in found)[0]
        like = Value("", sensitivity, "value" if is_sure else "unsure", kind)
        merged.append(Match(group[0].fragment, start, end, like))
    return merged


class Finder:
    """Runs the detectors. With `unsure`, a passage that only may hold a value is to move too."""

    def __init__(self, inspector: Inspector, *, unsure: bool) -> None:
        self._inspector, self.unsure = inspector, unsure
        self._vocabulary = Vocabulary(inspector.rulebook.classes)
        # Most strings of a JSON file are its keys, over and over.
        self.scan = lru_cache(maxsize=4096)(self._scan)

    def known_values(self, entry: SourceRecord | Passage) -> Iterator[KnownValue]:
        """What the audit finds. It judges a whole record, so it sees what no one fragment shows."""
        values = self._in_text(entry.text) if isinstance(entry, Passage) else self._in_record(entry)
        for value in dict.fromkeys(values):
            yield value, *(entry.location.lines_with(value.text) or (1, 1))

    def _in_record(self, record: SourceRecord) -> list[Value]:
        try:
            memory = Translation(record, self._vocabulary).memory
        except BrokenRecord:
            return self._in_text(as_text(record.fields))
        fields = {name: value for name, value in memory.items() if name in ("text", "metadata")}
        if len(fields["text"]) > _WINDOW:
            return self._in_text(fields["text"])
        values = values_at(fields, _with_doubts(fields, self._located(fields)))
        if record.context:
            whole = {"text": record.context + fields["text"]}
            spans = _with_doubts(whole, self._located(whole))
            below = [span for span in spans if span.extent == "value" and span.start >= len(record.context)]
            values += values_at(whole, below)
        return values

    def _in_text(self, text: str) -> list[Value]:
        """It may be a page of settings, so only the line of a credential is searched for another."""
        fields, lines = {"text": text}, Lines(text)
        spans = [span for span in self.scan(text, None, False) if span.extent == "value"]
        suspect = {lines.line_at(span.start) for span in spans if span.sensitivity == "credential"}
        spans += [span for span in _with_doubts(fields, spans) if lines.line_at(span.start) in suspect]
        return values_at(fields, spans)

    def _located(self, fields: dict[str, Any]) -> list[Span]:
        try:
            return self._inspector.located(Record("", "", fields))
        except CheckFailed as error:
            raise InvalidInput(str(error)) from None

    def _scan(self, text: str, key: str | None, is_key: bool) -> list[Span]:
        found, start = [], 0
        while True:
            window = text[start : start + _WINDOW]
            fields = {"metadata": {window: None} if is_key else {key: window}} if key or is_key else None
            found += [
                span._replace(start=start + span.start, end=start + span.end)
                for span in self._located(fields or {"text": window})
                if is_key or span.path[-1] is not None
            ]
            if start + _WINDOW >= len(text):
                return found
            # From the start of a line, since the tail of a word can look like a value of its own.
            start += _WINDOW - _OVERLAP
            start = text.rfind("\n", start - _OVERLAP, start) + 1 or start


def _with_doubts(fields: dict[str, Any], spans: list[Span]) -> tuple[Span, ...]:
    """Beside a credential, a store also withholds whatever else could be one."""
    return with_doubts(Record("", "", fields, spans=tuple(spans))).spans


class FileValues:
    """Where a file's values stand, by fragment, and what happens to each."""

    def __init__(self, finder: Finder, joined: Joined, lines: Lines, known: list[KnownValue]) -> None:
        self._finder, self._joined, self._lines = finder, joined, lines
        # The values, in order and not overlapping; and the passages that are only suspected.
        self.moving: dict[Fragment, list[Match]] = {}
        self.staying: dict[Fragment, list[Match]] = {}
        # Whatever else may be a value again. It stays, but is not shown or stored in the open either.
        self.hidden: dict[Fragment, list[Match]] = defaultdict(list)

        values = [value for value, _, _ in known]
        changed = self._add(self._detected(joined.fragments))
        changed += self._add(self._in_records(known))
        changed += self._add(self._named_from_above({value.text for value in values}))
        sought: set[str] = set()
        # Without a value, what stood beside it reads differently. A second run must find nothing.
        while changed or values:
            values += (place.value for fragment in changed for place in self.moving[fragment])
            fresh = {v.text: v for v in values if v.text not in sought and _is_distinctive(v)}
            sought.update(fresh)
            changed += self._add(self._repeats(list(fresh.values())))
            changed, values = self._add(self._detected(dict.fromkeys(changed))), []
        short = {place.value for place in chain(*self.moving.values()) if place.like.extent == "value"}
        self.hide(v for v in short if len(v.text) > 2 and v.text not in sought and not is_common_word(v.text))

    def hide(self, values: Iterable[Value]) -> None:
        for place in self._repeats(list(values)):
            self.hidden[place.fragment].append(place)

    def _add(self, places: Iterable[Match]) -> list[Fragment]:
        """Gives the fragments in which more is now to move."""
        more: dict[Fragment, list[Match]] = defaultdict(list)
        for place in filter(None, map(_fitted, places)):
            into = more if place.like.extent == "value" or self._finder.unsure else self.staying
            into.setdefault(place.fragment, []).append(place)
        before = {fragment: self.moving.get(fragment, []) for fragment in more}
        self.moving |= {fragment: _merged(before[fragment] + more[fragment]) for fragment in more}
        return [fragment for fragment in more if self.moving[fragment] != before[fragment]]

    def _detected(self, fragments: Iterable[Fragment]) -> Iterator[Match]:
        """In each fragment as it will be, once what is to move has moved."""
        for fragment in fragments:
            gone = self.moving.get(fragment, [])
            text = replaced(fragment.text, ((s.start, s.end, _STAND_IN) for s in gone))
            shifts = [0, *accumulate(s.end - s.start - len(_STAND_IN) for s in gone)]
            starts = [s.start - shift for s, shift in zip(gone, shifts, strict=False)]
            for found in self._finder.scan(text, fragment.key, fragment.is_key):
                first, last = bisect_right(starts, found.start), bisect_right(starts, found.end - 1)
                start, end = found.start + shifts[first], found.end + shifts[last]
                if first and found.start < starts[first - 1] + len(_STAND_IN):
                    start = gone[first - 1].start
                yield Match(fragment, start, max(end, gone[last - 1].end if last else 0), found)

    def _in_records(self, known: Iterable[KnownValue]) -> Iterator[Match]:
        """Each value on its own record's lines, where even a short one counts."""
        placed = {place.value.text for place in chain(*self.moving.values(), *self.staying.values())}
        for value, first, last in dict.fromkeys(known):
            start, end = self._start_of(first), self._start_of(last + 1)
            is_short = value.extent == "value" and not _is_distinctive(value)
            # A PIN that stands again in its own memory is the PIN. An everyday word is there by chance.
            repeats = is_short and end - start < _ONE_MEMORY and len(value.text) > 3
            if value.text in placed and (is_common_word(value.text) or not repeats):
                continue
            # Any white space will do between its words, since a reader drops indents.
            words = r"\s+".join(map(re.escape, value.text.split()))
            pattern = re.compile(rf"(?<!\w){words}(?!\w)" if is_short else words, re.ASCII)
            for match in pattern.finditer(self._joined.text, start, end):
                if place := self._place(*match.span(), value):
                    fragment = place.fragment
                    if not fragment.is_number or (fragment.text == value.text and value.text not in placed):
                        yield place

    def _named_from_above(self, known: set[str]) -> Iterator[Match]:
        """A number may equal a value by chance, but not if an outer key names it too."""
        for fragment in self._joined.fragments:
            for key in fragment.keys[:-1] if fragment.is_number and fragment.text in known else ():
                for found in self._finder.scan(fragment.text, key.text, False):
                    yield Match(fragment, found.start, found.end, found)

    def _repeats(self, values: Sequence[Value]) -> Iterator[Match]:
        text = self._joined.text
        for start, end, at in Matcher([value.text for value in values]).find(text):
            # Six digits of a timestamp or a vector are not the code that they happen to spell.
            around = text[start - 1 : start] + text[end : end + 1]
            if values[at].text.isdigit() and any(map(str.isdigit, around)):
                continue
            place = self._place(start, end, values[at])
            if place and (not place.fragment.is_number or end - start == len(place.fragment.text)):
                yield place

    def _place(self, start: int, end: int, value: Value) -> Match | None:
        """From offsets in the joined text, if they are in one fragment."""
        fragment, at = self._joined.at(start)
        stop = at + end - start
        return Match(fragment, at, stop, value) if stop <= len(fragment.text) else None

    def _start_of(self, line: int) -> int:
        """As an offset in the joined text. Only a plain file's fragment spans lines."""
        fragments, starts, in_file = self._joined.fragments, self._joined.starts, self._lines.start_of(line)
        if len(fragments) == 1 and fragments[0].text is fragments[0].written:
            return starts[0] + max(in_file - fragments[0].start, 0)
        return starts[bisect_left(fragments, in_file, key=lambda fragment: fragment.in_file(0))]


def _is_distinctive(value: Value) -> bool:
    return value.extent == "value" and len(value.text) >= _SHORTEST_REPEAT and not is_common_word(value.text)


def _fitted(place: Match) -> Match | None:
    """All of a number; no white space at either end; and never a part of a ref that is already there."""
    whole, reach = place.fragment.text, len(_STAND_IN) - 1
    start, end = (0, len(whole)) if place.fragment.is_number else (place.start, place.end)
    for ref in VALUE_REF.finditer(whole, max(start - reach, 0), end + reach):
        start, end = min(start, ref.start()), max(end, ref.end())
    text = whole[start:end]
    if not VALUE_REF.sub("", text).strip():
        return None
    return place._replace(start=end - len(text.lstrip()), end=start + len(text.rstrip()))


class Labeller:
    """Gives the words that stood around a value, to find it by in the store. They hold no other value."""

    def __init__(self, *places: dict[Fragment, list[Match]]) -> None:
        self._places, self._blanked = places, cache(self._blank)

    def _blank(self, fragment: Fragment) -> tuple[str, list[tuple[int, str]]]:
        """The text, as long as it was but with NULs for what is hidden; and its titles, by where they end."""
        gaps = _merged(chain(*(places.get(fragment, ()) for places in self._places)))
        text = replaced(fragment.text, ((s.start, s.end, "\0" * (s.end - s.start)) for s in gaps))
        return text, [(title.end(), title[1] or title[2]) for title in _TITLE.finditer(text)]

    def around(self, place: Match) -> tuple[str, str]:
        """What stands before and after it on its line, under its title or its neighbours and key."""
        text, titles = self._blanked(place.fragment)
        before = LINE_END.split(text[max(place.start - _SIDE_CHARS, 0) : place.start])[-1]
        after = LINE_END.split(text[place.end : place.end + _SIDE_CHARS])[0]
        at = bisect_right(titles, place.start, key=lambda title: title[0])
        key, neighbours = self._beside(place.fragment)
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


@dataclass(frozen=True, repr=False, eq=False)
class Move:
    """A value's place, and the words that are stored with it."""

    line: int
    place: Match
    before: str
    after: str

    @property
    def shown(self) -> str:
        return self.before.rpartition("\n")[2] + marker(self.place.like.sensitivity) + self.after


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
        moved: list[tuple[Move, str]] = []
        left: list[Left] = []
        refused: set[str] = set()
        plan: Plan | None = self
        while plan and plan.file and (moves := [m for m in plan.moves if m.place.value.text not in refused]):
            plan.file.require_unchanged()
            # Each value is stored once, with the words around its first place.
            source, imports = str(plan.file.path).encode(errors="replace").decode(), dict[str, ImportValue]()
            for move in moves:
                value = move.place.value
                imports.setdefault(value.text, ImportValue(move.before, value, move.after, source, namespace))
            import_values(engine, list(imports.values()))
            results = [(move, imports[move.place.value.text]) for move in moves]
            left += [(move.line, result.problem) for move, result in results if not result.ref]
            refused |= {text for text, result in imports.items() if not result.ref}
            if not (done := [(move, result.ref) for move, result in results if result.ref]):
                break
            plan.file.replace(replaced(plan.file.text, (move.place.edit(ref) for move, ref in done)))
            moved += done
            plan = self.again()
        return moved, left


def plan_for(source: Source, finder: Finder, options: ReadOptions) -> Plan | None:
    """None if the audit takes it for no memory file. If it cannot be done, `InvalidInput` says why."""
    known: list[KnownValue] = []
    is_empty, is_other, has_export, is_beads = True, False, False, False
    for entry in source.entries():
        if isinstance(entry, Unreadable) and entry.location == WHOLE_SOURCE:
            raise InvalidInput(entry.cause)
        if source.size > MAX_BYTES and isinstance(entry, NotMemory):
            return None
        if source.size > MAX_BYTES:
            raise InvalidInput(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        is_empty = False
        is_other |= isinstance(entry, NotMemory)
        # An export says where its values are, and would not import again with refs in their place.
        has_export |= isinstance(entry, SourceRecord) and is_export(entry.fields)
        is_beads |= isinstance(entry, SourceRecord) and entry.format == "beads"
        if isinstance(entry, SourceRecord | Passage):
            known += finder.known_values(entry)
    if is_empty or (is_other and not known):
        return None
    path = Path(source.name)
    data = path.read_bytes() if source.content is None else source.content
    is_rewritten = not (data.startswith((MAGIC, *COMPRESSED)) or is_other or has_export)
    file = TextFile.read(path, data, options.encoding) if is_rewritten else None
    if file is None or (fragments := _fragments(file.text, path.suffix.lower(), options)) is None:
        why = "it holds values, but only Markdown, text, JSON and JSON Lines memory files are rewritten"
        return Plan(left=[(None, why)] if known else [])

    fragments = [one for one in fragments if not (is_beads and is_author(one.key, one.text))]
    lines, plan = Lines(file.text), Plan()
    places = FileValues(finder, Joined(fragments), lines, known)
    if moving := [place for fragment in fragments for place in places.moving.get(fragment, ())]:
        file.require_replaceable()
        plan.file = file
        # Without its values a file can read differently and show more. Those must not be in a label.
        result = replaced(file.text, (place.edit(_STAND_IN) for place in moving)).encode(file.codec)
        if (then := plan_for(replace(source, content=result), finder, options)) and then.moves:
            plan.later = then.later | {move.place.value for move in then.moves}
            plan.again = partial(plan_for, source, finder, options)
            places.hide(plan.later)
    labeller = Labeller(places.moving, places.staying, places.hidden)
    for place in moving:
        line = lines.line_at(place.fragment.in_file(place.start))
        plan.moves.append(Move(line, place, *labeller.around(place)))
    for fragment in fragments:
        for place in _merged(places.staying.get(fragment, ())):
            why = f"a passage may hold a value ({place.like.sensitivity}); --unsure moves all of it"
            plan.left.append((lines.line_at(fragment.in_file(place.start)), why))
    return plan


def _fragments(text: str, suffix: str, options: ReadOptions) -> list[Fragment] | None:
    head = text[:_HEAD_CHARS].removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    kind = text_format(head.split("\n", _HEAD_LINES)[:_HEAD_LINES], suffix, options)
    if kind in ("json", "jsonl"):
        return list(json_fragments(text))
    body = text.removeprefix("\ufeff")
    return None if kind else [Fragment(body, body, len(text) - len(body))]
