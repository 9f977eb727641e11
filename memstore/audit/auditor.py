"""Read the sources in order, hand their entries out in batches, and keep count of what comes back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from memstore.audit.entries import WHOLE_SOURCE, Entry, NotMemory, Passage, SourceRecord, Written
from memstore.audit.examiner import Examined, Examiner, Part
from memstore.audit.report import Audited, FileCounts, Remark, Report, ReportRow, Summary
from memstore.audit.sources import Argument, Source
from memstore.audit.triage import Triage
from memstore.audit.workers import Workers

# A batch is full at this many characters. An entry counts for some more, so that at most 500 fit.
_BATCH_CHARS = 500_000
_CHARS_AN_ENTRY = 1000


@dataclass(slots=True, repr=False)
class _Step:
    """Entries of one source, and what is to be done once they and all before them have been examined."""

    source: Source
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    bytes_read: int = 0
    then: Callable[[], None] = lambda: None


@dataclass
class Auditor:
    examiner: Examiner
    triage: Triage
    processes: int = 1
    # Called with the bytes read and the memories judged so far.
    progress: Callable[[int, int], None] = lambda _bytes, _memories: None

    def __post_init__(self) -> None:
        self._wording = self.examiner.wording
        self._counts: Counter[str] = Counter()
        self._audited: list[Audited] = []
        self._searched: list[Remark] = []
        self._skipped: list[Remark] = []
        self._notes: Counter[tuple[str, str]] = Counter()
        self._bytes_done = self._scanned_before = self._work_before = 0

    def run(self, arguments: Iterable[Argument], *, allow_empty: bool = False) -> Report:
        with closing(Workers(self.examiner, self.processes)) as workers:
            for batch, results in workers.map(_batches(self._steps(arguments, allow_empty)), _parts):
                examined = iter(results)
                for step in batch:
                    if step.entries:
                        self._count(step, next(examined))
                        self.progress(self._bytes_done + step.bytes_read, self._counts["scanned"])
                    step.then()
        return self._report()

    def _steps(self, arguments: Iterable[Argument], allow_empty: bool) -> Iterator[_Step]:
        for argument in arguments:
            for source in argument.sources:
                yield from self._read(source)
            may_be_empty = allow_empty or argument.may_be_empty
            whole = Source(argument.name, "", "")
            yield _Step(whole, then=partial(self._end_argument, whole, may_be_empty))

    def _read(self, source: Source) -> Iterator[_Step]:
        step, formats, any_entry = _Step(source), set(), False
        other: NotMemory | None = None
        written: Written | None = None
        for entry in source.entries():
            if isinstance(entry, NotMemory):
                other = entry
                continue
            any_entry = True
            if isinstance(entry, SourceRecord):
                formats.add(entry.format)
            step.entries.append(entry)
            step.size += _size(entry)
            # An entry keeps the text around it in memory, which is not judged and so weighs less.
            if isinstance(entry, SourceRecord | Passage) and entry.written and entry.written is not written:
                written = entry.written
                step.size += sum(map(len, written.lines)) // 8
            if step.size >= _BATCH_CHARS:
                step.bytes_read = source.bytes_read
                yield step
                step = _Step(source)
        other = other or (None if any_entry else NotMemory(source.passed_over))
        step.bytes_read, step.then = source.size, partial(self._end_source, source, sorted(formats), other)
        yield step

    def _count(self, step: _Step, examined: Examined) -> None:
        self._counts.update(examined.counts)
        self._notes.update({(step.source.name, note): count for note, count in examined.notes.items()})
        for occurrence, match in examined.waived:
            self._notes[step.source.name, "a dismissed finding was imported with a waiver"] += 1
            self.triage.baselined += 1
            if self.triage.ledger:
                self.triage.ledger.add(occurrence, occurrence.row, match)
        for found in examined.found:
            if isinstance(found, ReportRow):
                self.triage.findings.add(found)
            else:
                number, occurrence = found
                self.triage.take(occurrence, getattr(step.entries[number], "written", None))

    def _end_source(self, source: Source, formats: list[str], other: NotMemory | None) -> None:
        name, scanned = self._wording.path(source.name), self._counts["scanned"] - self._scanned_before
        self._bytes_done += source.size
        self._scanned_before += scanned
        if other:
            remarks = self._searched if other.searched else self._skipped
            remarks.append(Remark(source=name, message=other.reason))
        else:
            self._audited.append(Audited(source=name, formats=formats, scanned=scanned))

    def _end_argument(self, whole: Source, may_be_empty: bool) -> None:
        if self._work_done() == self._work_before and not may_be_empty:
            cause = "nothing to audit: no memories were found; see --from and --text-column"
            self._counts["unreadable"] += 1
            self.triage.findings.add(self._wording.unreadable(whole, WHOLE_SOURCE, cause))
        self._work_before = self._work_done()

    def _work_done(self) -> int:
        return self._counts["scanned"] + self._counts["unreadable"] + self._counts["history"]

    def _report(self) -> Report:
        destination = self.examiner.destination
        self._notes.update({("the store", note): n for note, n in destination.notes.items()})
        return Report(
            summary=Summary(**{name: self._counts[name] for name in Summary.model_fields}),
            dry_run=destination.dry_run,
            mode=destination.mode,
            duplicates=self._counts["duplicates"],
            baselined=self.triage.baselined,
            files=FileCounts(
                memory=len(self._audited), searched=len(self._searched), skipped=len(self._skipped)
            ),
            sources=self._audited,
            searched=self._searched,
            skipped=self._skipped,
            notes=[
                Remark(
                    source=self._wording.path(source), message=self._wording.sentence(message), count=count
                )
                for (source, message), count in self._notes.items()
            ],
            findings=[],
        )


def _batches(steps: Iterable[_Step]) -> Iterator[list[_Step]]:
    batch: list[_Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += step.size
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _parts(batch: list[_Step]) -> list[Part]:
    filled = ((step.source, step.entries) for step in batch if step.entries)
    return [Part((one.name, one.anchor, one.label, one.folder), entries) for one, entries in filled]


def _size(entry: Entry) -> int:
    size = _CHARS_AN_ENTRY + (len(entry.text) if isinstance(entry, Passage) else 0)
    pending: list[object] = [entry.fields] if isinstance(entry, SourceRecord) else []
    while pending and size < _BATCH_CHARS:
        item = pending.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, dict | list):
            size += len(item)
            pending.extend(item.values() if isinstance(item, dict) else item)
    return size
