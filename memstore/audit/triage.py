"""Decide what becomes of each finding: whether the baseline knows it, where it is, and whether it fails.

The same findings are what `--write-baseline` and `--dismiss` make a new baseline from.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from memstore.admission.inspection import Inspector
from memstore.admission.repeats import Value
from memstore.audit.baseline import Baseline, Identity, Known, Match
from memstore.audit.findings import MOST_LOCATED, Detection, Occurrence
from memstore.audit.report import SEVERITIES, UNKNOWN_LABEL, Findings, ReportRow, Severity, Spot
from memstore.model.errors import InvalidInput
from memstore.sources.entries import Location


@dataclass(frozen=True)
class Threshold:
    """What a value must be to fail the run."""

    # None for all.
    classes: frozenset[str] | None = None
    confidence: float = 0.0
    severity: Severity = "low"

    def is_met(self, row: ReportRow, detections: Sequence[Detection]) -> bool:
        # A label that was not understood could be of any class.
        if UNKNOWN_LABEL in row.rules:
            return True
        if not detections:
            return self.classes is None and self._is_severe(row.severity)
        return any(map(self.is_met_by, detections))

    def is_met_by(self, detection: Detection) -> bool:
        is_chosen = self.classes is None or detection.sensitivity in self.classes
        return is_chosen and detection.confidence >= self.confidence and self._is_severe(detection.severity)

    def _is_severe(self, severity: Severity) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.severity)


class _Seen(NamedTuple):
    identity: Identity
    match: Match | None
    anchor: str
    location: str
    # What `--dismiss` may call it.
    names: tuple[str, ...]


class BaselineBuilder:
    """Collects every finding of a run, known or not, to write a baseline or to dismiss a false alarm."""

    def __init__(self) -> None:
        self._by_row: dict[bytes, list[_Seen]] = defaultdict(list)
        self._values: dict[bytes, list[Value]] = {}

    def add(self, occurrence: Occurrence, row: ReportRow, match: Match | None) -> None:
        spots = [(row.line, row.column), *((spot.line, spot.column) for spot in row.also)]
        names = [occurrence.identity.fingerprint, row.place]
        for line, column in spots:
            names += [f"{row.source}:{line}", f"{row.source}:{line}:{column}"] if line else []
        seen = _Seen(occurrence.identity, match, occurrence.anchor, row.location, tuple(names))
        self._by_row[occurrence.repeat].append(seen)
        self._values[occurrence.repeat] = [
            Value(s.text, s.sensitivity, "value") for s in occurrence.detections
        ]

    def everything(self) -> Iterator[Known]:
        """Today's findings. A dismissed one keeps its reason."""
        for repeats in self._by_row.values():
            yield from _rows(
                (seen, seen.match.key, seen.match.known.reason)
                if seen.match and seen.match.known.reason
                else (seen, seen.identity.fingerprint, None)
                for seen in repeats
            )

    def dismiss(self, names: Sequence[str], reason: str, inspector: Inspector) -> list[Known]:
        """New rows for the findings so named, which are taken out of the rows that knew them before."""
        rows_with: dict[str, set[bytes]] = defaultdict(set)
        for repeat, repeats in self._by_row.items():
            for seen in repeats:
                rows_with[seen.identity.fingerprint].add(repeat)
        chosen = list(dict.fromkeys(self._named(name, number) for number, name in enumerate(names, 1)))
        # A reason may quote the value.
        reason = inspector.withhold(reason, [value for repeat in chosen for value in self._values[repeat]])
        # Among findings that look alike, an earlier dismissal may have passed to the wrong one.
        twins = {seen.identity.fingerprint for repeat in chosen for seen in self._by_row[repeat]}
        twins = {fingerprint for fingerprint in twins if len(rows_with[fingerprint]) > 1}
        for repeat, repeats in self._by_row.items():
            for known, key in filter(None, (seen.match for seen in repeats)):
                if repeat in chosen or (known.reason and key in twins):
                    known.fingerprints[key] -= 1
                    if not known.fingerprints[key]:
                        del known.fingerprints[key]

        def key_of(identity: Identity) -> str:
            return identity.pinned if identity.fingerprint in twins else identity.fingerprint

        return [
            row
            for repeat in chosen
            for row in _rows((seen, key_of(seen.identity), reason) for seen in self._by_row[repeat])
        ]

    def _named(self, name: str, number: int) -> bytes:
        name = name.strip().removeprefix("./")
        rows = [repeat for repeat, all_seen in self._by_row.items() if any(name in s.names for s in all_seen)]
        if len(rows) != 1:
            # The name is not repeated: it may be the value itself.
            problem = f"names {len(rows)} findings" if rows else "names no finding of these sources"
            which = f"--dismiss number {number}" if number > 1 else "--dismiss"
            raise InvalidInput(f"{which} {problem}; give one's place, as the table shows it")
        return rows[0]


def _rows(repeats: Iterable[tuple[_Seen, str, str | None]]) -> Iterator[Known]:
    """Of one report row's memories, each with its key and reason, those that a baseline can list together."""
    alike: dict[tuple[tuple[str, ...], str | None], list[tuple[_Seen, str]]] = defaultdict(list)
    for seen, key, reason in repeats:
        alike[tuple(sorted(seen.identity.marks)), reason].append((seen, key))
    for (marks, reason), group in alike.items():
        first, keys = group[0][0], Counter(key for _, key in group)
        yield Known(
            source=first.anchor,
            location=first.location,
            reason=reason,
            values=list(marks),
            fingerprints=dict(sorted(keys.items())),
        )


@dataclass
class Triage:
    findings: Findings
    threshold: Threshold
    known: Baseline
    # Gets every finding, if a baseline is to be written.
    builder: BaselineBuilder | None
    # Whether what is `known` is left out. If not, it only passes its reasons on to the builder.
    hides: bool

    failed: bool = field(default=False, init=False)
    baselined: int = field(default=0, init=False)

    def take(self, occurrence: Occurrence, location: Location) -> None:
        match = self.known.take(occurrence.identity)
        hidden = self.hides and match is not None
        self.baselined += hidden
        if hidden and not self.builder:
            return
        new = detections = occurrence.detections
        if self.hides:
            new = list(compress(detections, self.known.new_values(occurrence.identity)))
            old = set(compress(detections, map(self.known.has_value, occurrence.identity.marks)))
            new.sort(key=lambda detection: (-SEVERITIES.index(detection.severity), detection in old))
        # The row points at the worst value that is the reason for it.
        detections = list(dict.fromkeys([*filter(self.threshold.is_met_by, new), *new, *detections]))
        row = self._located(occurrence, detections[:MOST_LOCATED], location)
        if self.builder:
            self.builder.add(occurrence, row, match)
        if not hidden:
            fails = self.threshold.is_met(row, new)
            self.findings.add(row.model_copy(update={"fails": fails}), occurrence.repeat)
            self.failed |= fails

    def _located(self, occurrence: Occurrence, detections: list[Detection], location: Location) -> ReportRow:
        row = occurrence.row
        if not detections:
            return row
        worst = detections[0]
        names = ("sensitivity", "detector", "confidence", "severity", "excerpt")
        update = {name: getattr(worst, name) for name in names}
        if location.region:
            first, *others = (
                location.position(found.text, found.lead, occurrence.offset) for found in detections
            )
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
