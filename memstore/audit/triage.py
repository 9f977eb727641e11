"""Decide what becomes of each finding: whether the baseline knows it, where it is, and whether it fails."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from memstore.audit.baseline import Baseline
from memstore.audit.entries import Written
from memstore.audit.findings import Occurrence
from memstore.audit.ledger import Ledger
from memstore.audit.positions import Finder
from memstore.audit.report import UNKNOWN_LABEL, ReportRow, Spot
from memstore.audit.rows import Findings
from memstore.audit.severity import SEVERITIES, Severity
from memstore.audit.sightings import MOST_LOCATED, Sighting


@dataclass(frozen=True)
class Threshold:
    """What a value must be to fail the run."""

    # None for all.
    classes: frozenset[str] | None = None
    confidence: float = 0.0
    severity: Severity = "low"

    def is_met(self, row: ReportRow, sightings: Sequence[Sighting]) -> bool:
        # A label that was not understood could be of any class.
        if UNKNOWN_LABEL in row.rules:
            return True
        if not sightings:
            return self.classes is None and self._is_severe(row.severity)
        return any(map(self.is_met_by, sightings))

    def is_met_by(self, sighting: Sighting) -> bool:
        is_chosen = self.classes is None or sighting.sensitivity in self.classes
        return is_chosen and sighting.confidence >= self.confidence and self._is_severe(sighting.severity)

    def _is_severe(self, severity: Severity) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.severity)


@dataclass
class Triage:
    findings: Findings
    threshold: Threshold
    known: Baseline
    # Gets every finding, if a baseline is to be written.
    ledger: Ledger | None
    # Whether what is `known` is left out. If not, it only passes its reasons on to the ledger.
    hides: bool

    failed: bool = field(default=False, init=False)
    baselined: int = field(default=0, init=False)
    _finder: Finder | None = field(default=None, init=False)

    def take(self, occurrence: Occurrence, written: Written | None) -> None:
        match = self.known.take(occurrence.identity)
        hidden = self.hides and match is not None
        self.baselined += hidden
        if hidden and not self.ledger:
            return
        new = sightings = occurrence.sightings
        if self.hides:
            new = list(compress(sightings, self.known.new_values(occurrence.identity)))
            old = set(compress(sightings, map(self.known.has_value, occurrence.identity.marks)))
            new.sort(key=lambda sighting: (-SEVERITIES.index(sighting.severity), sighting in old))
        # The row points at the worst value that is the reason for it.
        sightings = list(dict.fromkeys([*filter(self.threshold.is_met_by, new), *new, *sightings]))
        row = self._located(occurrence.row, sightings[:MOST_LOCATED], written)
        if self.ledger:
            self.ledger.add(occurrence, row, match)
        if not hidden:
            fails = self.threshold.is_met(row, new)
            self.findings.add(row.model_copy(update={"fails": fails}), occurrence.repeat)
            self.failed |= fails

    def _located(self, row: ReportRow, sightings: list[Sighting], written: Written | None) -> ReportRow:
        if not sightings:
            return row
        worst = sightings[0]
        names = ("sensitivity", "detector", "confidence", "severity", "excerpt")
        update = {name: getattr(worst, name) for name in names}
        if written and row.line:
            if self._finder is None or self._finder.written is not written:
                self._finder = Finder(written)
            first, *others = self._finder.locate(sightings, row.line)
            rest = row.location.removeprefix(f"line {row.line}")
            if first:
                update |= {"location": f"line {first[0]}{rest}", "line": first[0], "column": first[1]}
            update["also"] = [
                Spot(location=f"line {line}{rest}", line=line, column=column, id=row.id)
                for line, column in sorted(
                    {position for position in others if position and position != first}
                )
            ]
        return row.model_copy(update=update)
