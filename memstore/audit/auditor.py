"""Do a job: read its sources in order, have their entries judged in batches, and report what comes back.

A large dry run spreads the batches over processes. One process still reads and counts, in order, so the
report is the same however many judge.
"""

import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, TextIO

import click

from memstore.admission.rules import read_rules
from memstore.audit import report, reports
from memstore.audit.baseline import Baseline
from memstore.audit.examiner import Examined, Examiner, Part
from memstore.audit.findings import Detection, Occurrence
from memstore.audit.importer import Importer
from memstore.audit.job import Job
from memstore.audit.report import SEVERITIES, FileCounts, Findings, Remark, Report, Summary, counted
from memstore.audit.workers import in_order
from memstore.files import writing
from memstore.model.errors import InvalidInput
from memstore.sources.discovery import Argument, BadSource, Source, find_sources
from memstore.sources.entries import WHOLE_SOURCE, Entry, NotMemory, Passage, Searched, SourceRecord
from memstore.store.configuration import Configuration
from memstore.store.opening import semantic_model
from memstore.terminal import printable

# A batch is full at this many characters. An entry counts for some more, so that at most 500 fit.
_BATCH_CHARS = 500_000
_CHARS_AN_ENTRY = 1000
# A label that was not understood could be of any class, and so could hidden text.
_OF_ANY_CLASS = {report.UNKNOWN_LABEL, report.HIDDEN_TEXT}
_NOTHING = "nothing to audit: no memories were found; see --from and --text-column"


class Auditor:
    def __init__(self, job: Job) -> None:
        self._job, self._baseline, self._findings = job, Baseline.of(job), Findings()
        strict, rules = read_rules(list(job.rules))
        wanted = Configuration(strict=strict, rules=rules, semantic=semantic_model(job.semantic))
        self._examiner = Examiner(job, wanted) if job.dry_run else Importer(job, wanted, self._baseline)
        self._wording = self._examiner.wording
        self._failing_classes = job.failing_classes(self._examiner.judge.rulebook.classes)
        self._least_rank = SEVERITIES.index(job.min_severity)
        self._counts: Counter[str] = Counter()
        self._notes: Counter[tuple[str, str]] = Counter()
        # As the report lists them.
        self._files: dict[str, list[Any]] = {"memory": [], "searched": [], "skipped": []}

    def run(self, stdout: TextIO) -> int:
        """The exit code. If something could not be read, it writes the report and then raises."""
        job, findings, baseline, examiner = self._job, self._findings, self._baseline, self._examiner
        with closing(findings), ExitStack() as stack:
            try:
                options = job.read_options(examiner.vocabulary.keys.get("text", ""))
                arguments = find_sources(job.sources, options, job.own_files())
            except BadSource as bad:
                raise InvalidInput(f"{self._wording.path(bad.name)}: {bad.problem}") from None
            # Opened first, so that a bad path is found before the work and not after it.
            out = stack.enter_context(writing(job.output)) if job.output else stdout
            baseline_out = stack.enter_context(writing(job.new_baseline)) if job.new_baseline else None
            sources = [source for argument in arguments for source in argument.sources]
            if isinstance(examiner, Importer):
                stack.callback(examiner.close)
                examiner.check_tenants(sources)
            with closing(self._judged(sources)) as parts:
                for argument in arguments:
                    self._take_argument(argument, parts)
            if baseline_out and job.reason:
                for row in baseline.dismiss(job.dismiss, job.reason, examiner.judge.inspector):
                    values = ", ".join(mark.partition(":")[0] for mark in row.values or ())
                    out.write(printable(f"Dismissed {row.source}, {row.location}: {values}") + "\n")
                baseline.write(baseline_out)
                return 0
            if baseline_out:
                baseline.renew()
                baseline.write(baseline_out)
            if job.list_files and job.report_format == "table":
                self._list_files(out)
            reports.write(job.report_format, self._report(), findings, out)
            out.flush()
            if not (unreadable := self._counts["unreadable"]):
                return int(findings.fail and not job.write_baseline)
            first = next(finding for finding in findings if finding.outcome == "unreadable")
        more = f" (and {counted(unreadable - 1, 'other')})" if unreadable > 1 else ""
        raise InvalidInput(f"{first.place}: {first.message}{more}")

    def _judged(self, sources: list[Source]) -> Generator[tuple[Part, Examined], None, None]:
        """Each part with what came of it. A terminal shows the progress."""
        batches = _batches(part for source in sources for part in _parts(source))
        size, done, is_hidden = sum(source.size for source in sources), 0, not sys.stderr.isatty()
        with (
            click.progressbar(length=size, file=sys.stderr, hidden=is_hidden, update_min_steps=0) as bar,
            closing(in_order(self._examiner, batches, self._job.processes)) as judged,
        ):
            for batch, results in judged:
                for part, examined in zip(batch, results, strict=True):
                    self._counts.update(examined.counts)
                    bar.label = f"Memories: {self._counts['scanned']:,}"
                    bar.update(done + part.bytes_read - bar.pos)
                    done += part.source.size * part.is_last
                    yield part, examined

    def _take_argument(self, argument: Argument, parts: Iterator[tuple[Part, Examined]]) -> None:
        read = [self._take_source(source, parts) for source in argument.sources]
        if not (any(read) or self._job.allow_empty or argument.may_be_empty):
            self._counts["unreadable"] += 1
            self._findings.add(self._wording.unreadable(argument.name, WHOLE_SOURCE, _NOTHING))

    def _take_source(self, source: Source, parts: Iterator[tuple[Part, Examined]]) -> bool:
        """Take the next of `parts`, up to this source's last. Whether it had anything to audit."""
        counts, formats, other = Counter[str](), set[str](), None
        for part, examined in parts:
            counts.update(examined.counts)
            formats |= {entry.format for entry in part.entries if isinstance(entry, SourceRecord | Searched)}
            other = next((entry for entry in reversed(part.entries) if isinstance(entry, NotMemory)), other)
            self._notes.update({(source.name, note): count for note, count in examined.notes.items()})
            for found in examined.found:
                if isinstance(found, Occurrence):
                    self._triage(found, part.entries[found.number])
                else:
                    self._findings.add(found)
            if part.is_last:
                break
        file = {"source": self._wording.path(source.name)}
        if other:
            self._files["searched" if other.searched else "skipped"].append(file | {"message": other.reason})
        else:
            self._files["memory"].append(file | {"formats": sorted(formats), "scanned": counts["scanned"]})
        return any(counts[name] for name in ("scanned", "unreadable", "history"))

    def _triage(self, found: Occurrence, entry: Entry) -> None:
        """Decide whether the baseline hides a finding, which value it points at, and whether it fails."""
        job, baseline = self._job, self._baseline
        match = baseline.take(found)
        is_hidden = bool(job.baseline and match)
        self._counts["baselined"] += is_hidden
        if match and match.known.reason and not match.is_confirmed:
            self._notes[found.row.source, "an old dismissal waives nothing until --dismiss confirms it"] += 1
        if is_hidden and not job.new_baseline:
            return
        new = baseline.new_in(found) if job.baseline else found.detections
        failing = list(filter(self._fails, new))
        # The row points at the worst value that is the reason for it. Its region stayed in this process.
        location = getattr(entry, "location", WHOLE_SOURCE)
        row = found.located(list(dict.fromkeys([*failing, *new, *found.detections])), location)
        if job.new_baseline:
            baseline.seen[found.repeat].append((found, row, match))
        if not is_hidden:
            is_severe = SEVERITIES.index(row.severity) >= self._least_rank
            is_classless = not new and not self._failing_classes and is_severe
            fails = bool(failing) or is_classless or not _OF_ANY_CLASS.isdisjoint(row.rules)
            self._findings.add(row.model_copy(update={"fails": fails}), found.repeat)

    def _fails(self, found: Detection) -> bool:
        is_chosen = not self._failing_classes or found.sensitivity in self._failing_classes
        return is_chosen and found.confidence >= self._job.min_confidence and found.rank >= self._least_rank

    def _list_files(self, out: TextIO) -> None:
        """Each file's group, its name, and its format or why it is not memory."""
        for group, files in self._files.items():
            for file in files:
                detail = file["message"] if "message" in file else ", ".join(file["formats"])
                out.write(printable(f"{group:<8}  {file['source']}" + f"  ({detail})" * bool(detail)) + "\n")
        out.write("\n")

    def _report(self) -> Report:
        counts, files, wording = self._counts, self._files, self._wording
        self._notes.update({("the store", note): n for note, n in self._examiner.notes.items()})
        return Report(
            summary=Summary(**{name: counts[name] for name in Summary.model_fields}),
            dry_run=self._job.dry_run,
            mode=self._examiner.mode,
            duplicates=counts["duplicates"],
            baselined=counts["baselined"],
            files=FileCounts(**{group: len(listed) for group, listed in files.items()}),
            sources=files["memory"],
            searched=files["searched"],
            skipped=files["skipped"],
            notes=[
                Remark(source=wording.path(source), message=wording.sentence(message), count=count)
                for (source, message), count in self._notes.items()
            ],
            findings=[],
        )


def _parts(source: Source) -> Iterator[Part]:
    # Without the open file, which cannot go to another process.
    closed = replace(source, read=None, stream=None)
    part, is_empty, kept = Part(closed), True, None
    for entry in source.entries():
        is_empty = False
        part.entries.append(entry)
        part.size += _size(entry)
        # An entry keeps the text around it in memory, which is not judged and so weighs less.
        region = entry.location.region if isinstance(entry, SourceRecord | Passage) else None
        if region and region.lines is not kept:
            kept = region.lines
            part.size += len(kept.text) // 8
        if part.size >= _BATCH_CHARS:
            yield replace(part, bytes_read=source.bytes_read)
            part = Part(closed)
    if is_empty:
        part.entries.append(NotMemory(source.passed_over))
    yield replace(part, bytes_read=source.size, is_last=True)


def _size(entry: Entry) -> int:
    """About how many characters it has. This runs for every entry, so it leaves out the keys."""
    if isinstance(entry, NotMemory):
        return 0
    size = _CHARS_AN_ENTRY
    pending = [entry.fields if isinstance(entry, SourceRecord) else getattr(entry, "text", "")]
    for node in pending:
        if isinstance(node, str):
            size += len(node)
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
    return size + len(pending)


def _batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    size = 0
    for part in parts:
        batch.append(part)
        size += part.size
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch
