"""Describe a decision as a finding: where it is, what was detected, an excerpt, and what to do about it.

A report must not show a value, so every name of a file, a table or a memory passes through the gate first.
"""

import hashlib
import hmac
import json
import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath
from typing import Any

from memstore.admission.decision import ID_COLLISION, VALUE_IN_NAME, Decision, Violation
from memstore.admission.inspection import Inspector
from memstore.admission.judge import Judgement
from memstore.audit import report
from memstore.audit.report import (
    LABEL,
    SEVERITIES,
    UNREADABLE,
    Outcome,
    ReportRow,
    Severity,
    Spot,
    severity_of,
)
from memstore.detect.finding import Extent, Finding
from memstore.detect.hidden import find_hidden
from memstore.model.classes import MARKER, VALUE_CLASSES, by_precedence, marker
from memstore.model.errors import InvalidInput
from memstore.model.namespaces import DEFAULT
from memstore.model.record import Record
from memstore.sources.discovery import STDIN, Source
from memstore.sources.entries import Location, Passage, SourceRecord
from memstore.sources.fields import GENERIC_FORMATS, as_text
from memstore.sources.fields import leaves as fields_of
from memstore.values.leaves import CONTENT_FIELDS, Leaf, Path, leaves
from memstore.values.withholding import Marker, by_path, cut

KEY_VARIABLE = "MEMSTORE_BASELINE_KEY"
_SHORTEST_KEY = 16
_LONGEST_NAME = 2000
# Of one memory, so many get a line, a column and an excerpt.
_MOST_LOCATED = 100
# With more values than this, no word of a text goes into its fingerprint.
_MOST_TAKEN_OUT = 100
_LEAD_CHARS = 32
# The characters that an excerpt shows on each side of a value's start.
_BEFORE, _AFTER = 60, 100
_MOST_REVEALED = 500

_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_WORD = re.compile(rf"{MARKER.pattern}|[^\s=:,;\"'`()\[\]{{}}<>|]+")
_PLAIN = re.compile(r"[\W_]*(?:\d{1,2}|[^\W\d_]{1,20}(?:[_./-][^\W\d_]{1,20}){0,3})?[\W_]*")
_ODD_CAPITALS = re.compile(r"(?:[a-z][A-Z].*?){3}")
_BY_OUTCOME: dict[Outcome, str] = {
    "refused": "Change the memory so that it meets the rule.",
    "quarantined": "Review it with `memstore review`.",
    "lingering": "Purge the history or the queue, then VACUUM the database.",
    "unreadable": "It is not known to be clean: repair it, or leave it out with --exclude.",
}
_BY_RULE = {
    report.HIDDEN_TEXT: "Type the line again without the hidden text. Use --excerpts to see what it says.",
    report.UNKNOWN_LABEL: "Correct the label, or say what it means with --map.",
    report.AMBIGUOUS_DATE: "Say which order the file uses: --date-order dmy, mdy or ymd.",
    ID_COLLISION: "Keep them apart with --namespace '{source}/{table|-}/{namespace}', or by owner. "
    "If it is a newer version of the same memory, use --replace.",
    VALUE_IN_NAME: "Leave ids out with --map id=, or hash the namespace: --namespace '{namespace:hash}'.",
}
# The formats whose records have a place for more fields.
_WITH_FIELDS = {*GENERIC_FORMATS, "sqlite", "memstore", "langgraph", "mem0", "chroma"}
_NOT_REDACTED = frozenset({"yaml", "yml", "csv", "tsv", "gz", "zst", "zstd", "zip"})


def values_in(decision: Decision) -> list[Finding]:
    return [found for found in decision.findings if found.extent != Extent.NO_VALUE]


@dataclass(slots=True, repr=False)
class Case:
    """An entry on its way through the gate."""

    source: Source
    # Its index among the entries that are judged with it.
    number: int
    entry: SourceRecord | Passage
    memory: dict[str, Any]
    # These stop it whatever the gate says.
    objections: tuple[Violation, ...] = ()
    # Where it starts in its passage, if that is judged in pieces.
    offset: int = 0

    @property
    def format(self) -> str:
        """Empty for text that is no memory."""
        return self.entry.format if isinstance(self.entry, SourceRecord) else ""

    @property
    def may_enter(self) -> bool:
        return isinstance(self.entry, SourceRecord) and not self.objections


@dataclass(slots=True, repr=False, eq=False)
class Detection:
    """One thing that a detector found in a memory. It holds the value, so it never leaves the audit."""

    sensitivity: str
    detector: str
    confidence: float = 1.0
    # The value, or the sensitive passage. A label has neither.
    text: str = ""
    # What stands before it on its line, which tells it from the same characters elsewhere in the record.
    lead: str = ""
    path: Path = ()
    start: int = 0
    extent: Extent = Extent.NO_VALUE
    excerpt: str | None = None

    @property
    def severity(self) -> Severity:
        return severity_of(self.sensitivity, self.detector)

    @property
    def rank(self) -> int:
        return SEVERITIES.index(self.severity)

    @property
    def mark(self) -> str:
        """What a baseline knows it by."""
        mark = f"{self.sensitivity}/{self.detector}"
        return f"{mark}:{_digest(self.text.split())[:16]}" if _key() else mark


@dataclass(slots=True, repr=False)
class Occurrence:
    """One memory's finding, before it is held against the baseline, located and joined with its repeats."""

    # As in its `Case`.
    number: int
    offset: int
    # At the place where the record starts.
    row: ReportRow
    detections: list[Detection]
    # Its source's.
    anchor: str
    # Quick hashes, which would help to guess and so are not written: of its values, of all of a memory's
    # text, and one that is the same for the memories of a source that hold the same values.
    values: bytes
    text: bytes
    repeat: bytes

    @property
    def marks(self) -> tuple[str, ...]:
        return tuple(sorted(detection.mark for detection in self.detections))

    @property
    def keys(self) -> tuple[str, str]:
        """What a baseline may know it by. The first tells it from others that have its fingerprint."""
        return f"{self.row.fingerprint} at {self.row.location}", str(self.row.fingerprint)

    def located(self, detections: list[Detection], location: Location) -> ReportRow:
        """The row, pointing at the first of `detections` and listing the others."""
        row = self.row
        if not detections:
            return row
        names = ("sensitivity", "detector", "confidence", "severity", "excerpt")
        update = {name: getattr(detections[0], name) for name in names}
        first, *others = (location.position(d.text, d.lead, self.offset) for d in detections[:_MOST_LOCATED])
        rest = row.location.removeprefix(f"line {row.line}")
        if first:
            update |= {"location": f"line {first[0]}{rest}", "line": first[0], "column": first[1]}
        update["also"] = [
            Spot(location=f"line {line}{rest}", line=line, column=column, id=row.id)
            for line, column in sorted({place for place in others if place and place != first})
        ]
        return row.model_copy(update=update)


def _key() -> bytes:
    key = os.environ.get(KEY_VARIABLE, "")
    if 0 < len(key) < _SHORTEST_KEY:
        raise InvalidInput(f"{KEY_VARIABLE} must be at least {_SHORTEST_KEY} random characters")
    return key.encode(errors="surrogateescape")


def _digest(content: object) -> str:
    return hmac.digest(_key(), json.dumps(content).encode(), "sha256").hex()[:32]


def key_check() -> str | None:
    return _digest("key check") if _key() else None


def _words_of(text: str, decision: Decision) -> list[str]:
    """For a fingerprint. A hash of a value, however slow or salted, would let its holder try passwords.

    So without a key, these are the plain words around the values; or none, if any of them could be a value.
    """
    if _key():
        return text.split()
    values = values_in(decision)
    if _declared_only(decision) or len(values) > _MOST_TAKEN_OUT or any(f.field != "text" for f in values):
        return []
    if not values and VALUE_CLASSES.intersection(decision.classes):
        return []
    for secret in sorted({text[slice(*found.span)] for found in values}, key=len, reverse=True):
        text = text.replace(secret, " ")
    # A word with a digit or a symbol in it may be a secret that no detector knows.
    return list(filter(_PLAIN_WORD.fullmatch, (word.strip(".,:;!?()[]\"'") for word in text.split())))


class Wording:
    """Makes the rows of a report, with every value withheld from the names in them."""

    def __init__(self, inspector: Inspector, *, excerpts: bool) -> None:
        self._inspector, self._excerpts = inspector, excerpts
        self.name = lru_cache(maxsize=4096)(self._name)

    def _name(self, name: str) -> str:
        if len(name) > _LONGEST_NAME or any(find_hidden(name)):
            return marker("name")
        name = name.encode(errors="replace").decode()
        if len(name.split()) > 3:
            return self._inspector.withhold(name)
        # As the gate treats an id. Read as prose, many an odd file name would pass for a password.
        inspection = self._inspector.inspect(Record(DEFAULT, name, {"text": "-"}))
        if inspection.failure:
            return marker("name")
        return marker(inspection.findings[0].sensitivity) if inspection.findings else name

    def path(self, path: str) -> str:
        # Part by part, so that a value in one leaves the rest to find the file by.
        return "/".join(map(self.name, path.split("/")))

    def sentence(self, message: str) -> str:
        """A reader's message. It puts the names that it takes from its input between backticks."""
        parts = message.split("`")
        return "`".join(self.name(part) if index % 2 else part for index, part in enumerate(parts))

    def unreadable(self, source: str, location: Location, cause: str) -> ReportRow:
        fields = self._where(source, location, None, None)
        fields.update(message=self.sentence(cause), remedy=_BY_OUTCOME["unreadable"])
        return ReportRow(**fields, outcome="unreadable", rules=[UNREADABLE], severity="high")

    def occurrence(self, case: Case, judgement: Judgement, outcome: Outcome, *why: Violation) -> Occurrence:
        decision, memory, record = judgement.decision, case.memory, judgement.as_given or judgement.record
        text, fields = memory["text"], list(dict.fromkeys(found.field for found in decision.findings))
        memory_id = _unless_repeated(memory.get("id"), text, decision) if decision.id else None
        namespace = None
        if "namespace" not in fields and memory.get("namespace", DEFAULT) != DEFAULT:
            namespace = _unless_repeated(memory["namespace"], text, decision)
        rules = list(dict.fromkeys(violation.rule for violation in why))
        is_the_gates = outcome not in ("exposed", "lingering")
        where = self._where(case.source.name, case.entry.location, memory_id, namespace)
        anchor, topics = self.path(case.source.anchor), (decision.fix or {}).get("governs")
        # Baselines that are in use hold fingerprints of just these facts.
        facts = [anchor, where["table"], memory_id, decision.classes, fields, topics]
        row = ReportRow(
            **where,
            outcome=outcome,
            classes=list(decision.classes),
            rules=rules,
            fix=decision.fix if is_the_gates else None,
            message="; ".join(dict.fromkeys(violation.message for violation in why)),
            remedy=" ".join(_remedy(case, decision, outcome, rules)),
            fields=fields,
            detectors=list(dict.fromkeys(found.detector for found in decision.findings)),
            fingerprint=_digest([*facts, rules if is_the_gates else outcome, _words_of(text, decision)]),
            has_fields=case.format in _WITH_FIELDS,
        )
        detections = _detections_in(decision, record)
        if self._excerpts:
            self._add_excerpts(detections[:_MOST_LOCATED], record)
        if report.HIDDEN_TEXT in rules:
            detections += self._hidden_in(as_text(memory))
            detections.sort(key=lambda detection: -detection.rank)
        held = sorted((detection.sensitivity, detection.text or text) for detection in detections)
        values = _quick_hash([value.split() for _, value in held])
        # A waiver shows the whole of a memory, with any value that no detector has told apart.
        content = {name: memory.get(name) for name in CONTENT_FIELDS if name != "text"}
        whole = _quick_hash([text.split(), sorted(map(ascii, fields_of(content)))] if case.format else None)
        repeat = _quick_hash([case.source.name, case.entry.location.table, outcome, rules, row.message, held])
        return Occurrence(case.number, case.offset, row, detections, anchor, values, whole, repeat)

    def _hidden_in(self, text: str) -> Iterator[Detection]:
        for detector, (start, end), words in find_hidden(text):
            found = Detection(report.HIDDEN, detector, text=text[start:end])
            if self._excerpts and words:
                # The visible words before it may be all that shows it to be a password.
                lead = text[max(start - _BEFORE, 0) : start].rpartition("\n")[2].rstrip() + " "
                if not (shown := self._inspector.withhold(lead + words)).startswith(lead):
                    shown = marker("text")
                found.excerpt = _WORD.sub(_unless_odd, shown.removeprefix(lead))[:_MOST_REVEALED]
            yield found

    def _add_excerpts(self, detections: list[Detection], record: Record) -> None:
        spans, texts = by_path(record.spans), {leaf.path: leaf.text for leaf in leaves(record.fields)}
        for path in texts.keys() & {detection.path for detection in detections}:
            line_at = _lines_of(cut(texts[path], spans.get(path, ())))
            for detection in (one for one in detections if one.path == path):
                line = line_at(detection.start)
                # Read alone, a line may show a value that its whole memory did not.
                detection.excerpt = line and self._inspector.withhold(line)

    def _where(self, source: str, at: Location, id: str | None, namespace: str | None) -> dict[str, Any]:
        table = None if at.table is None else self.name(at.table)
        parts = [] if at.line is None else [f"line {at.line}"]
        if table is not None:
            parts += [f"table {table}", f"row {at.row}" if id is None and at.row is not None else ""]
        parts.append(at.part)
        if id is not None:
            parts.append(f"id {id}" + (f" in {namespace}" if namespace and table else ""))
        place = {"source": self.path(source), "location": ", ".join(filter(None, parts)), "line": at.line}
        return place | {"table": table, "id": id, "namespace": namespace}


def _quick_hash(content: object) -> bytes:
    return hashlib.sha256(ascii(content).encode()).digest()


def _unless_repeated(name: object, text: str, decision: Decision) -> str | None:
    """Where a value's extent is unsure, the gate cannot tell whether an id or a namespace repeats it."""
    if not isinstance(name, str) or any(find_hidden(name)):
        return None
    unsure = (text[slice(*f.span)] for f in decision.findings if f.field == "text" and f.extent == "unsure")
    passages = [text] if _declared_only(decision) else unsure
    looks_secret = len(name) >= 4 and not name.isalpha()
    return None if looks_secret and any(name in passage for passage in passages) else name


def _declared_only(decision: Decision) -> bool:
    """Whether the memory says that it holds a value, or a class of the user's, that no detector located."""
    located = {found.sensitivity for found in decision.findings}
    return any(name not in located for name in decision.classes)


def _detections_in(decision: Decision, record: Record) -> list[Detection]:
    """The worst first. A value that stands twice is seen once."""
    distinct: dict[tuple[str, str], Detection] = {}
    for found, leaf in _with_leaves(decision.findings, record):
        start, end = found.span
        lead = leaf.text[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2]
        text, how = leaf.text[start:end], (found.sensitivity, found.detector, found.confidence)
        detection = Detection(*how, text, lead, leaf.path, start, found.extent)
        distinct.setdefault((found.sensitivity, text), detection)
    classes, located = decision.classes, {sensitivity for sensitivity, _ in distinct}
    detections = [*distinct.values(), *(Detection(name, LABEL) for name in classes if name not in located)]
    order = by_precedence(detection.sensitivity for detection in detections)
    return sorted(detections, key=lambda one: (-one.rank, order.index(one.sensitivity), -one.confidence))


def _with_leaves(findings: tuple[Finding, ...], record: Record) -> Iterator[tuple[Finding, Leaf]]:
    """A finding names its field without any key that holds a value, so a value is found by its span."""
    by_path = {leaf.path: leaf for leaf in leaves(record.fields)}
    names = {"id": record.id, "namespace": record.namespace, "supersedes": record.fields.get("supersedes")}
    by_name = {name: Leaf((name,), value) for name, value in names.items() if value}
    by_name |= {_name_of(path): leaf for path, leaf in by_path.items() if not leaf.is_key}
    by_span: dict[tuple[int, int, str], list[Leaf]] = defaultdict(list)
    for span in record.spans:
        by_span[span.start, span.end, span.sensitivity].append(by_path[span.path])
    for found in findings:
        named = by_name.get(found.field)
        alike = by_span.get((*found.span, found.sensitivity), [])
        if named and (named in alike or found.field in names or found.extent == Extent.NO_VALUE):
            yield found, named
        else:
            inside = (leaf for leaf in alike if found.field.startswith(str(leaf.path[0])))
            yield found, next(inside, Leaf((), ""))


def _name_of(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def _lines_of(pieces: list[str | Marker]) -> Callable[[int], str]:
    """From a position in a text as it was written, to that part of its line with every value withheld."""
    visible = [piece.text if isinstance(piece, Marker) else piece for piece in pieces]
    text, shown_starts = "".join(visible), [0, *accumulate(map(len, visible))]
    starts = [0, *accumulate(len(p.hidden if isinstance(p, Marker) else p) for p in pieces)]

    def line_at(position: int) -> str:
        index = bisect_right(starts, position) - 1
        at = shown_starts[index] + (0 if isinstance(pieces[index], Marker) else position - starts[index])
        before = text[max(at - _BEFORE, 0) : at].rpartition("\n")[2]
        after = text[at : at + _AFTER].partition("\n")[0]
        # Half of a secret could pass for a word, so a word that is cut is left out.
        if len(before) == _BEFORE:
            before = "… " + before.partition(" ")[2]
        if len(after) == _AFTER:
            after = after.rpartition(" ")[0] + " …"
        return _WORD.sub(_unless_odd, before + after).strip()

    return line_at


def _unless_odd(word: re.Match[str]) -> str:
    """A word with digits or symbols in it may be a secret that no detector knows."""
    is_plain = _PLAIN.fullmatch(word[0]) and not (any(find_hidden(word[0])) or _ODD_CAPITALS.search(word[0]))
    return word[0] if is_plain or MARKER.fullmatch(word[0]) else "…"


def _remedy(case: Case, decision: Decision, outcome: Outcome, rules: list[str]) -> list[str]:
    """What to do depends on the source: a bullet has no place for `governs`."""
    in_plaintext = {found.sensitivity for found in values_in(decision) if case.format != "memstore"}
    steps = ["Rotate the credential."] if "credential" in in_plaintext else []
    by_rule = next((_BY_RULE[rule] for rule in rules if rule in _BY_RULE), None)
    if steps or (in_plaintext and not by_rule):
        if _can_be_redacted(case):
            steps.append("Remove the value, by hand or with `memstore redact PATH`.")
        elif outcome != "lingering":
            steps.append("Remove the value from the source.")
    if by_rule:
        steps.append(by_rule)
    elif outcome == "refused" and decision.fix and case.format in _WITH_FIELDS:
        add = "To keep the memory as it is, add" if steps else "Add"
        steps.append(f"{add} the fix to its fields, or import with --mode repair or --mode quarantine.")
    elif outcome == "refused" and decision.fix:
        steps = steps or ["Take it out, or move it to memstore with --mode repair, which restricts its use."]
    elif outcome == "repaired":
        at_source = " Add it at the source too, if that store stays in use." * (case.format in _WITH_FIELDS)
        steps.append(f"An import adds the fix.{at_source}")
    elif outcome != "exposed":
        steps.append(_BY_OUTCOME[outcome])
    return steps


def _can_be_redacted(case: Case) -> bool:
    """Whether it is in a Markdown, text, JSON or JSON Lines file that is not in an archive."""
    name, location = case.source.name, case.entry.location
    if location.line is None or location.table is not None or name == STDIN:
        return False
    suffixes = (suffix for part in PurePath(name.lower()).parts for suffix in PurePath(part).suffixes)
    return _NOT_REDACTED.isdisjoint([case.format, *(suffix.strip(".!:") for suffix in suffixes)])
