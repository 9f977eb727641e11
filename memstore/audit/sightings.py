"""Each thing that a detector saw in a memory. A sighting holds the value, so it never leaves the audit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from memstore.admission.judge import Judgement
from memstore.audit.severity import LABEL, SEVERITIES, Severity, severity_of
from memstore.classes import by_precedence
from memstore.detect import Extent, Finding
from memstore.record import Record
from memstore.values.leaves import Leaf, Path, leaves

# Of one memory, so many get a line, a column and an excerpt.
MOST_LOCATED = 100
_LEAD_CHARS = 32


@dataclass(frozen=True, slots=True)
class Sighting:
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


def sightings_of(judgement: Judgement) -> list[Sighting]:
    """The worst first. A value that stands twice is seen once."""
    distinct: dict[tuple[str, str], Sighting] = {}
    for found, leaf in _with_leaves(judgement.decision.findings, judgement.as_given or judgement.record):
        start, end = found.span
        lead = leaf.text[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2]
        text = leaf.text[start:end]
        sighting = Sighting(found.sensitivity, found.detector, found.confidence, text, lead, leaf.path, start)
        distinct.setdefault((found.sensitivity, text), sighting)
    classes, located = judgement.decision.classes, {sensitivity for sensitivity, _ in distinct}
    sightings = [*distinct.values(), *(Sighting(name, LABEL) for name in classes if name not in located)]
    order = by_precedence(sighting.sensitivity for sighting in sightings)
    return sorted(
        sightings, key=lambda s: (-SEVERITIES.index(s.severity), order.index(s.sensitivity), -s.confidence)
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
