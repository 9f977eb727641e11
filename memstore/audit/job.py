"""One run of `memstore admit`, from its options to its exit code."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from memstore.admission.decision import Mode
from memstore.admission.options import parse_mode
from memstore.admission.parsing import suggestion
from memstore.audit.auditor import Auditor
from memstore.audit.baseline import KEY_VARIABLE, Baseline, Fingerprints
from memstore.audit.destinations import Destination, Import, configuration_of
from memstore.audit.examiner import Examiner
from memstore.audit.labels import FieldMap
from memstore.audit.report import UNREADABLE, Findings, Report, Severity, counted
from memstore.audit.reports import as_data, as_html, as_sarif
from memstore.audit.triage import BaselineBuilder, Threshold, Triage
from memstore.audit.vocabulary import Placement, Vocabulary
from memstore.files import writing
from memstore.model.errors import InvalidInput
from memstore.sources.decoding import encoding_named
from memstore.sources.discovery import BadSource, find_sources
from memstore.sources.entries import ReadOptions
from memstore.sources.fields import fold
from memstore.sources.files import FORMATS
from memstore.terminal import printable

# Given the bytes to read, a function that takes the bytes read and the memories judged.
Progress = Callable[[int], AbstractContextManager[Callable[[int, int], None]]]

_LONGEST_REASON = 500
# One process reads for all, and cannot feed more.
_MOST_PROCESSES = 8
_WRITERS = {
    "json": as_data.write_json,
    "csv": as_data.write_csv,
    "sarif": as_sarif.write,
    "html": as_html.write,
}
# How each kind of report, and a baseline, begins. Only those may be overwritten inside a source.
_OUR_OUTPUT = re.compile(
    rb'\s*$|\{\s*"(summary|memstore_baseline)":|source,location,outcome,|\w+: [\d,]+ finding'
    rb"|note: |Files: \d|(memory|searched|skipped)  |Scanned \d"
    rb'|.*(<title>memstore audit<|"name": "memstore")',
    re.DOTALL,
)


@dataclass(frozen=True, kw_only=True)
class Job:
    sources: Sequence[str]
    db: str
    dry_run: bool
    mode: str | None
    rules: Sequence[str]
    semantic: bool
    trust_policies: bool
    namespace: str | None
    replace: bool
    date_order: str | None
    langgraph_items: bool
    source_format: str | None
    tables: Sequence[str]
    text_column: str | None
    maps: Sequence[str]
    encoding: str | None
    exclude: Sequence[str]
    allow_empty: bool
    list_files: bool
    fail_on: Sequence[str]
    min_confidence: float
    min_severity: Severity
    baseline: Path | None
    write_baseline: Path | None
    dismiss: Sequence[str]
    reason: str | None
    excerpts: bool
    jobs: int | None
    report_format: str
    output: Path | None

    def run(self, stdout: TextIO, progress: Progress) -> tuple[int, str | None]:
        """The exit code, and with exit 2 a line that says what could not be read."""
        mapping = FieldMap.parse([*self.maps, *([f"text={self.text_column}"] if self.text_column else [])])
        options, placement = self._read_options(mapping), Placement(self.namespace)
        fingerprints = Fingerprints(os.environ.get(KEY_VARIABLE))
        known = self._known(fingerprints)
        with ExitStack() as stack:
            destination = stack.enter_context(closing(self._destination()))
            classes = destination.judge.rulebook.classes
            threshold = Threshold(self._failing_classes(classes), self.min_confidence, self.min_severity)
            vocabulary = Vocabulary(mapping, classes, keep_items=self.langgraph_items)
            waivers = known if self.baseline and known.dismisses and not self.dry_run else None
            examiner = Examiner(
                destination, vocabulary, placement, fingerprints, self.excerpts, waivers, self.date_order
            )
            try:
                arguments = find_sources(self.sources, options, self._not_sources())
            except BadSource as bad:
                raise InvalidInput(f"{examiner.wording.path(bad.name)}: {bad.problem}") from None
            # Opened first, so that a bad path is found before the work and not after it.
            out = stack.enter_context(writing(self.output)) if self.output else stdout
            new_baseline = self.baseline if self.dismiss else self.write_baseline
            baseline_out = stack.enter_context(writing(new_baseline)) if new_baseline else None
            findings, builder = stack.enter_context(closing(Findings())), BaselineBuilder()
            triage = Triage(
                findings, threshold, known, builder if baseline_out else None, bool(self.baseline)
            )
            total_bytes = sum(source.size for argument in arguments for source in argument.sources)
            with progress(total_bytes) as advance:
                auditor = Auditor(examiner, triage, self._processes(), advance)
                report = auditor.run(arguments, allow_empty=self.allow_empty)
            if baseline_out and self.reason:
                dismissed = builder.dismiss(self.dismiss, self.reason, destination.judge.inspector)
                baseline_out.write(Baseline(fingerprints, [*known.rows, *dismissed]).dumps())
                for row in dismissed:
                    values = ", ".join(mark.partition(":")[0] for mark in row.values or ())
                    out.write(printable(f"Dismissed {row.source}, {row.location}: {values}") + "\n")
                return 0, None
            if baseline_out:
                baseline_out.write(Baseline(fingerprints, builder.everything()).dumps())
            self._write(report, findings, out)
            if report.summary.unreadable:
                return 2, _first_unreadable(report, findings)
            return int(triage.failed and not self.write_baseline), None

    def _write(self, report: Report, findings: Findings, out: TextIO) -> None:
        if self.report_format == "table":
            from memstore.audit.reports import as_table  # Here, since rich is slow to import.

            as_table.write(report, findings, out, list_files=self.list_files)
        else:
            _WRITERS[self.report_format](report, findings, out)
        out.flush()

    def _known(self, fingerprints: Fingerprints) -> Baseline:
        """`--baseline`; or else the one about to be replaced, for the sake of its dismissals."""
        if self.dismiss or self.reason is not None:
            self._check_dismissal()
        if self.baseline and (self.baseline.exists() or not self.dismiss):
            return Baseline.load(self.baseline, fingerprints)
        if self.write_baseline and self.write_baseline.is_file():
            with suppress(InvalidInput):
                return Baseline.load(self.write_baseline, fingerprints)
        return Baseline(fingerprints)

    def _check_dismissal(self) -> None:
        if not (self.dismiss and self.dry_run and self.baseline and self.reason and self.reason.strip()):
            raise InvalidInput("to dismiss a finding, give --dry-run, --baseline, --dismiss and --reason")
        if self.write_baseline or self.output:
            raise InvalidInput("--dismiss changes the --baseline file, and writes no other")
        if len(self.reason) > _LONGEST_REASON:
            raise InvalidInput(f"--reason takes at most {_LONGEST_REASON} characters")

    def _processes(self) -> int:
        """An import has one writer."""
        if not self.dry_run:
            return 1
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or min(cores or 1, _MOST_PROCESSES)

    def _destination(self) -> Destination:
        configuration = configuration_of(self.rules, self.semantic)
        if self.dry_run:
            return Destination(configuration, parse_mode(self.mode or Mode.ENFORCE), self.trust_policies)
        return Import(self.db, configuration, self.mode, self.trust_policies, self.replace)

    def _read_options(self, mapping: FieldMap) -> ReadOptions:
        format = self.source_format and _format_named(self.source_format)
        encoding = self.encoding and encoding_named(self.encoding)
        # With a dotted path, the readers need only its first step.
        text_key = mapping.keys.get("text", "")
        text_keys = tuple(dict.fromkeys(fold(key) for key in (text_key, text_key.partition(".")[0]) if key))
        return ReadOptions(format, tuple(self.tables), text_keys, encoding, tuple(self.exclude))

    def _failing_classes(self, classes: Sequence[str]) -> frozenset[str] | None:
        names = [fold(name) for group in self.fail_on for name in group.split(",")]
        for name in names:
            if name not in classes:
                raise InvalidInput(
                    f"--fail-on takes classes: {', '.join(classes)}{suggestion(name, classes)}"
                )
        return frozenset(names) or None

    def _not_sources(self) -> list[Path]:
        """Files that this run uses. Closing a second handle on the store would drop its locks."""
        written = [path for path in (self.output, self.write_baseline) if path and path.is_file()]
        for path in written:
            searched = any(path.resolve().is_relative_to(Path(source).resolve()) for source in self.sources)
            if searched and not _is_our_output(path):
                raise InvalidInput(
                    f"{path}: exists, and is not a report or a baseline; it was left untouched"
                )
        store = [] if self.dry_run else [Path(self.db).expanduser()]
        return [*written, *store, *([self.baseline] if self.baseline else [])]


def _is_our_output(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_OUR_OUTPUT.match(file.read(1000)))
    except OSError:
        return False


def _format_named(name: str) -> str:
    if (name := fold(name).replace("_", "-")) not in FORMATS:
        raise InvalidInput(f"--from must be one of {', '.join(FORMATS)}{suggestion(name, FORMATS)}")
    return name


def _first_unreadable(report: Report, findings: Findings) -> str:
    first = next(finding for finding in findings if finding.outcome == UNREADABLE)
    others = report.summary.unreadable - 1
    return f"{first.place}: {first.message}" + (f" (and {counted(others, 'other')})" if others else "")
