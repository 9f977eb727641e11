"""Describe a decision as a finding: where it is, what was detected, an excerpt, and what to do about it.

A report must not show a value, so every name of a file, a table or a memory passes through the gate first.
"""

import hashlib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath
from typing import Any

from memstore.admission.decision import ID_COLLISION, VALUE_IN_NAME, Decision, Violation
from memstore.admission.judge import Judge, Judgement
from memstore.audit import report
from memstore.audit.baseline import Fingerprints, Identity
from memstore.audit.report import LABEL, SEVERITIES, Outcome, ReportRow, Severity, severity_of
from memstore.detect import Extent, Finding
from memstore.model.classes import MARKER, VALUE_CLASSES, by_precedence, marker
from memstore.model.namespaces import DEFAULT
from memstore.model.record import Record
from memstore.sources.discovery import Source
from memstore.sources.entries import Location, Passage, SourceRecord
from memstore.values.leaves import Leaf, Path, leaves
from memstore.values.withholding import Marker, by_path, cut

_LONGEST_NAME = 2000

# Of one memory, so many get a line, a column and an excerpt.
MOST_LOCATED = 100
_LEAD_CHARS = 32
# The characters that an excerpt shows on each side of a value's start.
_BEFORE, _AFTER = 60, 100

_WORD = re.compile(rf"{MARKER.pattern}|[^\s=:,;\"'`()\[\]{{}}<>|]+")
_PLAIN = re.compile(r"[\W_]*(?:\d{1,2}|[^\W\d_]{1,20}(?:[_./-][^\W\d_]{1,20}){0,3})?[\W_]*")
_ODD_CAPITALS = re.compile(r"(?:[a-z][A-Z].*?){3}")
_UNREADABLE_REMEDY = "It is not known to be clean: repair it, or leave it out with --exclude."
_BY_OUTCOME: dict[Outcome, str] = {
    "refused": "Change the memory so that it meets the rule.",
    "quarantined": "Review it with `memstore review`.",
    "lingering": "Purge the history or the queue, then VACUUM the database.",
}
_BY_RULE = {
    report.UNKNOWN_LABEL: "Correct the label, or say what it means with --map.",
    report.AMBIGUOUS_DATE: "Say which order the file uses: --date-order dmy, mdy or ymd.",
    ID_COLLISION: "Keep them apart with --namespace '{source}/{table|-}/{namespace}', or by owner. "
    "If it is a newer version of the same memory, use --replace.",
    VALUE_IN_NAME: "Leave ids out with --map id=, or hash the namespace: --namespace '{namespace:hash}'.",
}
# The formats whose records have a place for more fields.
_WITH_FIELDS = frozenset(
    {"json", "jsonl", "yaml", "csv", "sqlite", "memstore", "langgraph", "mem0", "chroma"}
)
_NOT_REDACTED = frozenset({"yaml", "yml", "csv", "tsv", "gz", "zip"})


def holds_value(decision: Decision, sensitivity: str | None = None) -> bool:
    return any(
        found.extent != Extent.NO_VALUE and sensitivity in (None, found.sensitivity)
        for found in decision.findings
    )


@dataclass(frozen=True, slots=True)
class Detection:
    """One thing that a detector found in a memory. It holds the value, so it never leaves the audit."""

    sensitivity: str
    detector: str
    confidence: float = 1.0
    # The value, or the sensitive passage. A label has neither.
    text: str = field(default="", repr=False)
    # What stands before it on its line, which tells it from the same characters elsewhere in the record.
    lead: str = field(default="", repr=False)
    path: Path = field(default=(), repr=False)
    start: int = 0
    excerpt: str | None = None

    @property
    def severity(self) -> Severity:
        return severity_of(self.sensitivity, self.detector)


@dataclass(frozen=True, slots=True, repr=False)
class Occurrence:
    """One memory's finding, before it is held against the baseline, located and joined with its repeats."""

    # At the place where the record starts.
    row: ReportRow
    detections: list[Detection]
    identity: Identity
    anchor: str
    # The same for the memories of a source that hold the same values. It is never shown.
    repeat: bytes
    # Where the text that was judged starts, if it is a piece of a long passage.
    offset: int = 0


class Wording:
    """Makes the rows of a report, with every value withheld from the names in them."""

    def __init__(self, judge: Judge, fingerprints: Fingerprints, *, excerpts: bool = False) -> None:
        self._judge, self._fingerprints, self._excerpts = judge, fingerprints, excerpts
        self.name = lru_cache(maxsize=4096)(self._name)

    def _name(self, name: str) -> str:
        if len(name) > _LONGEST_NAME:
            return marker("name")
        name = name.encode(errors="replace").decode()
        if len(name.split()) > 3:
            return self._judge.inspector.withhold(name)
        # As the gate treats an id. Read as prose, many an odd file name would pass for a password.
        inspection = self._judge.inspector.inspect(Record(DEFAULT, name, {"text": "-"}))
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

    def unreadable(self, source: Source, location: Location, cause: str) -> ReportRow:
        return ReportRow(
            **self._where(source, location, None, None),
            outcome="unreadable",
            rules=[report.UNREADABLE],
            message=self.sentence(cause),
            remedy=_UNREADABLE_REMEDY,
            severity="high",
        )

    def occurrence(
        self,
        source: Source,
        entry: SourceRecord | Passage,
        memory: dict[str, Any],
        judgement: Judgement,
        outcome: Outcome,
        violations: tuple[Violation, ...],
    ) -> Occurrence:
        decision = judgement.decision
        fields = list(dict.fromkeys(found.field for found in decision.findings))
        # Where the value's extent is unsure, the gate cannot tell whether a name repeats it.
        memory_id = self._safe_name(memory.get("id"), memory, decision) if decision.id else None
        namespace = None
        if "namespace" not in fields and memory.get("namespace", DEFAULT) != DEFAULT:
            namespace = self._safe_name(memory["namespace"], memory, decision)
        rules = list(dict.fromkeys(violation.rule for violation in violations))
        fix = decision.fix if outcome not in ("exposed", "lingering") else None
        values = {found.sensitivity for found in decision.findings if found.extent != Extent.NO_VALUE}

        where, anchor = self._where(source, entry.location, memory_id, namespace), self.path(source.anchor)
        # Baselines that are in use hold fingerprints of just these facts.
        topics = (decision.fix or {}).get("governs")
        facts = [anchor, where["table"], memory_id, decision.classes, fields, topics]
        facts += [outcome if outcome in ("exposed", "lingering") else rules]
        fingerprint = self._fingerprints.of(facts, memory["text"], _shown(memory["text"], decision))
        row = ReportRow(
            **where,
            outcome=outcome,
            classes=list(decision.classes),
            rules=rules,
            fix=fix,
            message="; ".join(dict.fromkeys(violation.message for violation in violations)),
            remedy=_remedy(source.name, entry, outcome, rules, has_fix=bool(fix), values=values),
            fields=fields,
            detectors=list(dict.fromkeys(found.detector for found in decision.findings)),
            fingerprint=fingerprint,
            has_fields=_has_fields(entry),
        )
        detections = _detections_in(judgement)
        if self._excerpts:
            detections[:MOST_LOCATED] = self._excerpted(detections[:MOST_LOCATED], judgement)
        identity = Identity(fingerprint, tuple(map(self._mark, detections)), row.location)
        held = sorted((detection.sensitivity, detection.text or memory["text"]) for detection in detections)
        same = ascii([source.name, entry.location.table, outcome, rules, row.message, held])
        return Occurrence(row, detections, identity, anchor, hashlib.sha256(same.encode()).digest())

    def _mark(self, detection: Detection) -> str:
        return self._fingerprints.mark(detection.sensitivity, detection.detector, detection.text)

    def _excerpted(self, detections: list[Detection], judgement: Judgement) -> list[Detection]:
        # Read alone, a line may show a value that its whole memory did not.
        withhold = self._judge.inspector.withhold
        return [
            replace(detection, excerpt=detection.excerpt and withhold(detection.excerpt))
            for detection in _with_excerpts(detections, judgement.as_given or judgement.record)
        ]

    def _safe_name(self, name: object, memory: dict[str, Any], decision: Decision) -> str | None:
        if not isinstance(name, str):
            return None
        text = memory["text"]
        unsure = (
            text[slice(*f.span)] for f in decision.findings if f.field == "text" and f.extent == "unsure"
        )
        passages = [text] if _declared_only(decision) else unsure
        looks_secret = len(name) >= 4 and not name.isalpha()
        return None if looks_secret and any(name in passage for passage in passages) else name

    def _where(
        self, source: Source, location: Location, memory_id: str | None, namespace: str | None
    ) -> dict[str, Any]:
        table = None if location.table is None else self.name(location.table)
        parts = [f"line {location.line}"] if location.line is not None else []
        if table is not None:
            parts.append(f"table {table}")
            if memory_id is None and location.row is not None:
                parts.append(f"row {location.row}")
        if location.part:
            parts.append(location.part)
        if memory_id is not None:
            parts.append(f"id {memory_id}" + (f" in {namespace}" if namespace and table else ""))
        return {
            "source": self.path(source.name),
            "location": ", ".join(parts),
            "line": location.line,
            "table": table,
            "id": memory_id,
            "namespace": namespace,
        }


def _declared_only(decision: Decision) -> bool:
    """Whether the memory says that it holds a value, or a class of the user's, that no detector located."""
    located = {found.sensitivity for found in decision.findings}
    return any(name not in located for name in decision.classes)


def _shown(text: str, decision: Decision) -> str:
    """The text less its values, or nothing if any of it could be one."""
    values = [found for found in decision.findings if found.extent != Extent.NO_VALUE]
    if _declared_only(decision) or any(found.field != "text" for found in values):
        return ""
    if not values and VALUE_CLASSES.intersection(decision.classes):
        return ""
    for secret in sorted({text[slice(*found.span)] for found in values}, key=len, reverse=True)[:100]:
        text = text.replace(secret, " ")
    return text if len(values) <= 100 else ""


def _detections_in(judgement: Judgement) -> list[Detection]:
    """The worst first. A value that stands twice is seen once."""
    distinct: dict[tuple[str, str], Detection] = {}
    for found, leaf in _with_leaves(judgement.decision.findings, judgement.as_given or judgement.record):
        start, end = found.span
        lead = leaf.text[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2]
        text = leaf.text[start:end]
        detection = Detection(
            found.sensitivity, found.detector, found.confidence, text, lead, leaf.path, start
        )
        distinct.setdefault((found.sensitivity, text), detection)
    classes, located = judgement.decision.classes, {sensitivity for sensitivity, _ in distinct}
    detections = [*distinct.values(), *(Detection(name, LABEL) for name in classes if name not in located)]
    order = by_precedence(detection.sensitivity for detection in detections)
    return sorted(
        detections, key=lambda s: (-SEVERITIES.index(s.severity), order.index(s.sensitivity), -s.confidence)
    )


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


def _with_excerpts(detections: list[Detection], record: Record) -> list[Detection]:
    spans, wanted = by_path(record.spans), {detection.path for detection in detections}
    shown = {
        leaf.path: _Shown(cut(leaf.text, spans.get(leaf.path, ())))
        for leaf in leaves(record.fields)
        if leaf.path in wanted
    }
    return [replace(s, excerpt=shown[s.path].line_at(s.start)) if s.path in shown else s for s in detections]


class _Shown:
    """A text with every value withheld, to cut excerpts from."""

    def __init__(self, pieces: list[str | Marker]) -> None:
        self._pieces = pieces
        visible = [piece.text if isinstance(piece, Marker) else piece for piece in pieces]
        self._text = "".join(visible)
        self._starts = [0, *accumulate(len(p.hidden if isinstance(p, Marker) else p) for p in pieces)]
        self._shown_starts = [0, *accumulate(map(len, visible))]

    def line_at(self, position: int) -> str:
        """`position` is in the text as it was written."""
        index = bisect_right(self._starts, position) - 1
        within = 0 if isinstance(self._pieces[index], Marker) else position - self._starts[index]
        at = self._shown_starts[index] + within
        before = self._text[max(at - _BEFORE, 0) : at].rpartition("\n")[2]
        after = self._text[at : at + _AFTER].partition("\n")[0]
        # Half of a secret could pass for a word, so a word that is cut is left out.
        if len(before) == _BEFORE:
            before = "… " + before.partition(" ")[2]
        if len(after) == _AFTER:
            after = after.rpartition(" ")[0] + " …"
        return _WORD.sub(_unless_odd, before + after).strip()


def _unless_odd(word: re.Match[str]) -> str:
    """A word with digits or symbols in it may be a secret that no detector knows."""
    is_plain = _PLAIN.fullmatch(word[0]) and not _ODD_CAPITALS.search(word[0])
    return word[0] if is_plain or MARKER.fullmatch(word[0]) else "…"


def _has_fields(entry: SourceRecord | Passage) -> bool:
    return isinstance(entry, SourceRecord) and entry.format in _WITH_FIELDS


def _remedy(
    source: str,
    entry: SourceRecord | Passage,
    outcome: Outcome,
    rules: list[str],
    *,
    has_fix: bool,
    values: set[str],
) -> str:
    """What to do depends on the source: a bullet has no place for `governs`. `values` are their classes."""
    in_plaintext = not (isinstance(entry, SourceRecord) and entry.format == "memstore")
    rotate = in_plaintext and "credential" in values
    steps = ["Rotate the credential."] if rotate else []
    by_rule = next((_BY_RULE[rule] for rule in rules if rule in _BY_RULE), None)
    if rotate or (values and in_plaintext and not by_rule):
        if _can_be_redacted(source, entry):
            steps.append("Remove the value, by hand or with `memstore redact PATH`.")
        elif outcome != "lingering":
            steps.append("Remove the value from the source.")
    if by_rule:
        steps.append(by_rule)
    elif outcome == "refused" and has_fix and _has_fields(entry):
        add = "To keep the memory as it is, add" if steps else "Add"
        steps.append(f"{add} the fix to its fields, or import with --mode repair or --mode quarantine.")
    elif outcome == "refused" and has_fix:
        steps = steps or ["Take it out, or move it to memstore with --mode repair, which restricts its use."]
    elif outcome == "repaired":
        at_source = " Add it at the source too, if that store stays in use." * _has_fields(entry)
        steps.append(f"An import adds the fix.{at_source}")
    elif outcome != "exposed":
        steps.append(_BY_OUTCOME[outcome])
    return " ".join(steps)


def _can_be_redacted(source: str, entry: SourceRecord | Passage) -> bool:
    """Whether it is in a Markdown, text, JSON or JSON Lines file that is not in an archive."""
    if entry.location.line is None or entry.location.table is not None or source == "<stdin>":
        return False
    kinds = {
        suffix.strip(".!:") for part in PurePath(source.lower()).parts for suffix in PurePath(part).suffixes
    }
    return _NOT_REDACTED.isdisjoint([*kinds, entry.format if isinstance(entry, SourceRecord) else ""])
