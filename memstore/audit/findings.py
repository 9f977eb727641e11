"""Word a decision as a finding. Every name passes through the gate on its way in."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from memstore.admission.decision import Decision, Violation
from memstore.admission.judge import Judge, Judgement
from memstore.audit import remedies, report
from memstore.audit.baseline import Fingerprints, Identity
from memstore.audit.entries import Passage, Place, SourceRecord
from memstore.audit.excerpts import with_excerpts
from memstore.audit.report import Outcome, ReportRow
from memstore.audit.sightings import MOST_LOCATED, Sighting, sightings_of
from memstore.audit.sources import Source
from memstore.classes import VALUE_CLASSES, marker
from memstore.detect import Extent
from memstore.namespaces import DEFAULT
from memstore.record import Record

_LONGEST_NAME = 2000


def holds_value(decision: Decision, sensitivity: str | None = None) -> bool:
    return any(
        found.extent != Extent.NO_VALUE and sensitivity in (None, found.sensitivity)
        for found in decision.findings
    )


@dataclass(frozen=True, slots=True, repr=False)
class Occurrence:
    """One memory's finding, before it is held against the baseline, located and joined with its repeats."""

    # At the place where the record starts.
    row: ReportRow
    sightings: list[Sighting]
    identity: Identity
    anchor: str
    # The same for the memories of a source that hold the same values. It is never shown.
    repeat: bytes


class Wording:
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

    def unreadable(self, source: Source, place: Place, cause: str) -> ReportRow:
        return ReportRow(
            **self._where(source, place, None, None),
            outcome="unreadable",
            rules=[report.UNREADABLE],
            message=self.sentence(cause),
            remedy=remedies.UNREADABLE,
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

        where, anchor = self._where(source, entry.place, memory_id, namespace), self.path(source.anchor)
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
            remedy=remedies.remedy(source.name, entry, outcome, rules, has_fix=bool(fix), values=values),
            fields=fields,
            detectors=list(dict.fromkeys(found.detector for found in decision.findings)),
            fingerprint=fingerprint,
            has_fields=remedies.has_fields(entry),
        )
        sightings = sightings_of(judgement)
        if self._excerpts:
            sightings[:MOST_LOCATED] = self._with_excerpts(sightings[:MOST_LOCATED], judgement)
        identity = Identity(fingerprint, tuple(map(self._fingerprints.mark, sightings)), row.location)
        held = sorted((sighting.sensitivity, sighting.text or memory["text"]) for sighting in sightings)
        same = ascii([source.name, entry.place.table, outcome, rules, row.message, held])
        return Occurrence(row, sightings, identity, anchor, hashlib.sha256(same.encode()).digest())

    def _with_excerpts(self, sightings: list[Sighting], judgement: Judgement) -> list[Sighting]:
        # Read alone, a line may show a value that its whole memory did not.
        withhold = self._judge.inspector.withhold
        return [
            replace(sighting, excerpt=sighting.excerpt and withhold(sighting.excerpt))
            for sighting in with_excerpts(sightings, judgement.as_given or judgement.record)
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
        self, source: Source, place: Place, memory_id: str | None, namespace: str | None
    ) -> dict[str, Any]:
        table = None if place.table is None else self.name(place.table)
        parts = [f"line {place.line}"] if place.line is not None else []
        if table is not None:
            parts.append(f"table {table}")
            if memory_id is None and place.row is not None:
                parts.append(f"row {place.row}")
        if place.part:
            parts.append(place.part)
        if memory_id is not None:
            parts.append(f"id {memory_id}" + (f" in {namespace}" if namespace and table else ""))
        return {
            "source": self.path(source.name),
            "location": ", ".join(parts),
            "line": place.line,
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
