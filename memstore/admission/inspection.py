"""Find what is sensitive in a memory, and every place where one of its values stands.

The detectors scan each leaf, and the id and the namespace. Their findings, less those that the host waived,
become the record's classes and spans. Then come spans for copies of those values, for a value that was
declared but not located, and for anything else that could be a credential in a memory that holds one.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from memstore.admission.repeats import Value, repeats, values_at
from memstore.admission.rules import CheckFailed, Rulebook
from memstore.admission.waivers import Learned, Lesson, less_learned, lessons_in
from memstore.detect.finding import Detector, Extent, Finding
from memstore.detect.keywords import is_common_word
from memstore.detect.scanner import Scanner
from memstore.detect.sentences import Quota
from memstore.model.classes import MARKER, ORDINARY, VALUE_REF, by_precedence
from memstore.model.record import Record, Span, Waiver, distinct
from memstore.values.leaves import CONTENT_FIELDS, Leaf, Path, leaves, names_beside
from memstore.values.matcher import Matcher
from memstore.values.spans import overlapping, replaced
from memstore.values.withholding import Masked, by_path, markers_in, withhold

# A shorter value could be in an id or a namespace by chance.
_SHORTEST_VALUE_IN_NAME = 4
# The findings in each leaf that was flagged.
_Found = dict[Leaf, list[Finding]]


@dataclass(slots=True)
class Inspection:
    """A record with its classes and spans filled in, and the findings behind them."""

    record: Record
    findings: tuple[Finding, ...] = ()
    # Of `id`, `namespace` and `supersedes`, those that hold a value.
    exposed_names: tuple[str, ...] = ()
    # Why the scan failed, if a detector raised.
    failure: str | None = None
    # If learned waivers removed findings, the record as it would be with those findings.
    unwaived: Record | None = None


class Inspector:
    # The sentences that were waived before. Only a store has any, and sets them by `Judge.consulting`.
    learned: Learned | None = None

    def __init__(self, rulebook: Rulebook, detectors: Sequence[Detector] = ()) -> None:
        self.rulebook = rulebook
        self._scanner = Scanner(
            thresholds=rulebook.thresholds,
            disabled=rulebook.disabled,
            patterns=rulebook.patterns,
            detectors=detectors,
        )
        # Nearly every write names a namespace that was seen a moment ago.
        self._scan_namespace = lru_cache(maxsize=1024)(self._scan_name)

    def inspect_many(self, records: Sequence[Record]) -> list[Inspection]:
        """The classifier reads their texts together, which takes less time."""
        if len(records) > 1:
            # If a detector fails on the batch, scanning one at a time shows which memory caused it.
            with suppress(Exception):
                batch = self._scanner.scan_many([record.fields["text"] for record in records])
                return [self.inspect(r, text_findings=found) for r, found in zip(records, batch, strict=True)]
        return list(map(self.inspect, records))

    def located(self, record: Record) -> list[Span]:
        """The spans that the detectors give, with no search for copies. It may raise `CheckFailed`."""
        return _spans_of(_detect(self._scanner, record))

    def withhold(self, text: str, known: Iterable[Value] = ()) -> str:
        """The text with its values replaced. If a detector fails, nothing of it is shown."""
        inspection = self.inspect(Record("", "", {"text": text}), known)
        if inspection.failure:
            return "[text withheld]"
        return str(withhold(inspection.record.fields, inspection.record.spans)["text"])

    def inspect(
        self,
        record: Record,
        known: Iterable[Value] = (),
        *,
        untouched: Collection[Path] = (),
        text_findings: list[Finding] | None = None,
    ) -> Inspection:
        """Add to the record's classes and spans. `known` values are sought in all but `untouched` places."""
        try:
            flagged = _detect(self._scanner, record, text_findings)
            found = flagged and self._less_learned(record, flagged)
            in_names = self._name_findings(record)
        except CheckFailed as error:
            return Inspection(record, failure=str(error))
        known = list(known)
        inspection = self._marked(record, found, in_names, known, untouched)
        if found == flagged:
            return inspection
        return replace(inspection, unwaived=self._marked(record, flagged, in_names, known, untouched).record)

    def _marked(
        self,
        record: Record,
        found: _Found,
        in_names: list[Finding],
        known: list[Value],
        untouched: Collection[Path],
    ) -> Inspection:
        detected = (finding.sensitivity for findings in found.values() for finding in findings)
        classes = {*record.classes, *declared_classes(record.fields), *detected}
        if not (classes or in_names or known):
            return Inspection(record)

        located = _spans_of(found)
        record = _with_kinds(record, located)
        # Only copies of fresh values are sought. An old value's were marked when it was stored, and to look
        # again would tell an agent which of the guesses that it has added since is right.
        earlier = {span._replace(tag="") for span in record.spans}
        fresh = [span for span in located if span not in earlier]
        again = (span for span in repeats(record.fields, known) if span.path not in untouched)
        spans = [*record.spans, *fresh, *again]
        behind_markers = [span for _, marker in markers_in(record.fields) for span in marker.spans]
        whole = self.declared_spans(record, [*spans, *behind_markers])
        fresh += [span for span in whole if span not in earlier]
        values = values_at(record.fields, fresh)
        spans += [*fresh, *repeats(record.fields, values)]
        if any(span.sensitivity == "credential" for span in (*spans, *behind_markers)):
            spans += _further_credentials(record, spans)
        in_names = in_names + self._values_in_names(record, values)
        in_names += [f for f in self._values_in_names(record, known) if (f.field,) not in untouched]
        classes.update((span.sensitivity for span in spans), (finding.sensitivity for finding in in_names))
        return Inspection(
            replace(record, classes=by_precedence(classes), spans=distinct(spans)),
            (*_placed(found, by_path(spans)), *in_names),
            tuple(dict.fromkeys(finding.field for finding in in_names)),
        )

    def _less_learned(self, record: Record, found: _Found) -> _Found:
        if not (record.namespace and self.learned and (learned := self.learned(record.namespace))):
            return found
        less = partial(less_learned, learned=learned, scan=partial(_scan, self._scanner))
        left = {leaf: less(leaf.text, findings) for leaf, findings in found.items()}
        if _has_credential(found) and not _has_credential(left):
            # A waived sample may be the only cue for a real password beside it, which the host never saw.
            doubted = _with_further_credentials(record, found)
            if _has_credential({leaf: less(leaf.text, findings) for leaf, findings in doubted.items()}):
                return {
                    leaf: [f for f in findings if f.sensitivity == "credential" or f in left[leaf]]
                    for leaf, findings in found.items()
                }
        return left

    def lessons(self, record: Record, sensitivity: str) -> list[Lesson]:
        """What to remember from a record in which the host has just waived this class."""
        inspection = self.inspect(record)
        if inspection.failure:
            return []
        withheld = by_path(inspection.record.spans)
        taught: list[Lesson] = []
        unwaived = replace(record, waivers=())
        found = _detect(self._scanner, unwaived)
        if sensitivity == "credential" and _has_credential(found):
            found = _with_further_credentials(unwaived, found)
        for leaf, findings in found.items():
            waived = _waived_classes(record.waivers, leaf.text)
            taught += lessons_in(leaf.text, findings, sensitivity, waived, withheld.get(leaf.path, ()))
        return taught

    def declared_spans(self, record: Record, spans: Iterable[Span]) -> list[Span]:
        """If a value was declared and no span locates it, withhold every free field that it could be in."""
        located = {span.sensitivity for span in spans if span.extent != "declared"}
        unlocated = sorted((declared_classes(record.fields) & self.rulebook.value_classes) - located)
        if record.is_policy or not unlocated:  # a policy's class is its subject, not its content
            return []
        return [
            Span(leaf.path, 0, len(leaf.text), sensitivity, "declared")
            for leaf in leaves(record.fields)
            if leaf.path[0] in ("text", "source", "metadata") and not leaf.is_key and leaf.text
            for sensitivity in unlocated
        ]

    def values_in_name(self, name: str) -> list[tuple[int, int]]:
        """The offsets of each. If a detector fails, the whole name counts as one."""
        try:
            return [finding.span for finding in self._scan_namespace(name)]
        except CheckFailed:
            return [(0, len(name))]

    def _scan_name(self, name: str) -> list[Finding]:
        return [f for f in _scan(self._scanner, name, prose=False) if f.extent != Extent.NO_VALUE]

    def _name_findings(self, record: Record) -> list[Finding]:
        return [
            replace(finding, field=field)
            for field, name in _names_of(record)
            for finding in (self._scan_namespace if field == "namespace" else self._scan_name)(name)
            if finding.sensitivity not in _waived_classes(record.waivers, name)
        ]

    def _values_in_names(self, record: Record, values: Iterable[Value]) -> list[Finding]:
        exact = [
            value
            for value in values
            if (value.extent == "value" or value.text == record.fields["text"])
            and len(value.text) >= _SHORTEST_VALUE_IN_NAME
            and not is_common_word(value.text)
        ]
        if not exact:
            return []
        matcher = Matcher([value.text for value in exact])
        return [
            Finding("repeated-value", exact[index].sensitivity, (start, end), field=field)
            for field, name in _names_of(record)
            # The default namespace is nobody's choice, even if somebody's password is `default`.
            if name != "default"
            for start, end, index in matcher.find(name)
        ]


def with_doubts(record: Record) -> Record:
    """Upgrade a record of an earlier release: add the kinds and further credentials found today."""
    spans = list(record.spans)
    for span, value in zip(record.spans, values_at(record.fields, record.spans), strict=True):
        if span.extent == "unsure" and span.kind in ("health", "private"):
            from memstore.detect.passages import kinds_of_passage  # NumPy is slow to import

            spans += (span._replace(kind=kind, tag="") for kind in kinds_of_passage([(value.text, True)]))
    if any(span.sensitivity == "credential" for span in spans):
        spans += _further_credentials(record, spans)
    return replace(record, spans=distinct(spans))


def _further_credentials(record: Record, spans: Iterable[Span]) -> list[Span]:
    """In a memory that holds a credential, spans for whatever else could be one, and for its copies."""
    from memstore.detect.doubts import BLANK, SHORT_CODES, possible_credentials

    # A withheld passage of another class is searched too, since some reader is cleared to see it.
    known = by_path(span for span in spans if span.extent == "value" or span.sensitivity == "credential")
    free = [leaf for leaf in leaves(record.fields) if leaf.path[0] in CONTENT_FIELDS]
    short_codes = any(SHORT_CODES.search(leaf.text) for leaf in free)
    found: list[Span] = []
    for leaf in free:
        # Keys and numbers are spared: programs look things up by key, and keep counts and times as numbers.
        is_skipped = leaf.is_key or not (isinstance(leaf.value, str) or short_codes)
        if is_skipped or "credential" in _waived_classes(record.waivers, leaf.text):
            continue
        covered = [(span.start, span.end) for span in known.get(leaf.path, ())]
        covered += (m.span() for stand_in in (MARKER, VALUE_REF) for m in stand_in.finditer(leaf.text))
        text = replaced(leaf.text, ((a, b, BLANK * (b - a)) for a, b, _ in overlapping(covered)))
        places = possible_credentials(text, leaf.key or str(leaf.path[0]), short_codes=short_codes)
        found += (Span(leaf.path, *place, "credential", "value") for place in places)
    if not found:
        return []
    values = values_at(record.fields, found)
    # Text that is also in the id or the namespace is no secret: everybody can read those, and the log.
    matcher = Matcher([value.text for value in values])
    public = {values[index] for _, name in _names_of(record) for _, _, index in matcher.find(name)}
    secret = {span: value for span, value in zip(found, values, strict=True) if value not in public}
    return [*secret, *repeats(record.fields, secret.values())]


def _has_credential(found: _Found) -> bool:
    return any(finding.sensitivity == "credential" for findings in found.values() for finding in findings)


def _with_further_credentials(record: Record, found: _Found) -> _Found:
    """The findings, and one for whatever else could be a credential."""
    values = [span for span in _spans_of(found) if span.extent == "value"]
    further = by_path(_further_credentials(record, [*record.spans, *values]))
    extended = dict(found)
    for leaf in leaves(record.fields):
        if spans := further.get(leaf.path):
            doubts = (Finding("possible-credential", "credential", (span.start, span.end)) for span in spans)
            extended[leaf] = [*found.get(leaf, ()), *doubts]
    return extended


def _names_of(record: Record) -> list[tuple[str, str]]:
    names = {"id": record.id, "namespace": record.namespace, "supersedes": record.fields.get("supersedes")}
    return [(field, name) for field, name in names.items() if name]


def declared_classes(fields: Mapping[str, Any]) -> set[str]:
    declared = {fields.get("resource_sensitivity", ORDINARY)} - {ORDINARY}
    return declared | {"credential"} if fields.get("memory_type") == "credential" else declared


def with_waiver(record: Record, sensitivity: str) -> Record:
    """Waive a class. The waiver holds a digest of each string, so it covers nothing that is written later."""
    texts = [*(leaf.text for leaf in leaves(record.fields)), *(name for _, name in _names_of(record))]
    waivers = [*record.waivers, *(Waiver(sensitivity, _digest(text)) for text in texts)]
    return replace(record, waivers=tuple(dict.fromkeys(waivers)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _scan(scanner: Scanner, text: str, **options: Any) -> list[Finding]:
    """Scan, or raise `CheckFailed`: a user's detector may raise or return anything."""
    try:
        return scanner.scan(text, **options)
    except Exception as error:
        problem = f"a detector raised {type(error).__name__}"
    raise CheckFailed(problem)  # outside `except`, since the detector's error may quote the text


def _detect(scanner: Scanner, record: Record, text_findings: list[Finding] | None = None) -> _Found:
    """Scan each leaf, and drop what the host waived. `text_findings` is the text's result from a batch."""
    found = {}
    shared = Quota()  # the text has a quota of its own
    for leaf in leaves(record.fields):
        if isinstance(leaf.value, Masked) and leaf.value.original is not None:
            continue  # an edit left it alone, and it keeps its spans
        if leaf.path == ("text",):
            findings = _scan(scanner, leaf.text) if text_findings is None else text_findings
        else:
            # The classifier knows sentences. Ids, keys and terms get only the patterns.
            prose = not leaf.text.isascii() or len(leaf.text.split(None, 3)) > (3 if leaf.key is None else 1)
            findings = _scan(scanner, leaf.text, key=leaf.key, prose=prose, quota=shared)
            for name in names_beside(record.fields, leaf):
                findings += [f for f in _scan(scanner, leaf.text, key=name, prose=False) if f not in findings]
        if findings and record.waivers:
            waived = _waived_classes(record.waivers, leaf.text)
            findings = [finding for finding in findings if finding.sensitivity not in waived]
        if findings:
            found[leaf] = findings
    return found


def _waived_classes(waivers: Collection[Waiver], text: str) -> set[str]:
    digest = _digest(text) if waivers else None
    return {waiver.sensitivity for waiver in waivers if waiver.digest == digest}


def _spans_of(found: _Found) -> list[Span]:
    """A span for each kind of each value, so that a reader must be cleared for all of its kinds."""
    return [
        Span(leaf.path, *f.span, f.sensitivity, "value" if f.extent == Extent.VALUE else "unsure", kind)
        for leaf, findings in found.items()
        for f in findings
        if f.extent != Extent.NO_VALUE
        for kind in f.kinds or [""]
    ]


def _with_kinds(record: Record, located: Sequence[Span]) -> Record:
    """Give `pii` spans with no kind, from an import or an earlier release, the kinds found for them today."""
    if all(span.kind or span.sensitivity != "pii" for span in record.spans):
        return record
    kinds: dict[tuple[str, str], dict[str, None]] = {}
    for value in values_at(record.fields, located):
        kinds.setdefault(value[:2], {})[value.kind] = None
    spans: list[Span] = []
    for span, value in zip(record.spans, values_at(record.fields, record.spans), strict=True):
        first, *more = [span.kind] if span.kind else kinds.get(value[:2], [""])
        spans += [span._replace(kind=first), *(span._replace(kind=kind, tag="") for kind in more)]
    return replace(record, spans=tuple(spans))


def _placed(found: _Found, withheld: Collection[Path]) -> Iterator[Finding]:
    """The findings, each with the name of its field. A metadata key that holds a value shows as `<key>`."""
    for (path, _), findings in found.items():
        name = str(path[0])
        for depth, step in enumerate(path[1:], start=2):
            if isinstance(step, int):
                name += f"[{step}]"
            elif step is not None:
                name += ".<key>" if (*path[:depth], None) in withheld or len(step) > 64 else f".{step}"
        yield from (replace(finding, field=name) for finding in findings)
