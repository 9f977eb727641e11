"""One run of `memstore admit`, from its options to its exit code."""

import codecs
import io
import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TextIO

from memstore.admission.schema import suggestion
from memstore.audit.auditor import Auditor
from memstore.audit.baseline import KEY_VARIABLE, Baseline, Fingerprints
from memstore.audit.destinations import Destination, DryRun, Import
from memstore.audit.entries import ReadOptions
from memstore.audit.field_map import FieldMap
from memstore.audit.findings import Wording
from memstore.audit.names import fold
from memstore.audit.output import replacing
from memstore.audit.placement import Placement
from memstore.audit.readers.files import FORMATS
from memstore.audit.report import UNREADABLE, Findings, Report
from memstore.audit.reports.wording import counted
from memstore.audit.sources import BadSource, find_sources
from memstore.audit.vocabulary import Vocabulary
from memstore.errors import InvalidInput

# Given the bytes to read, a function that takes the bytes read and the memories judged.
Progress = Callable[[int], AbstractContextManager[Callable[[int, int], None]]]

_OTHER_NAMES = {
    "tsv": "csv",
    "text": "markdown",
    "anthropic": "markdown",
    "qdrant": "mem0",
    "mcp": "mcp-memory",
}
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
    baseline: Path | None
    write_baseline: Path | None
    report_format: str
    output: Path | None

    def run(self, stdout: TextIO, progress: Progress) -> tuple[int, str | None]:
        """The exit code, and with exit 2 a line that says what could not be read."""
        mapping = FieldMap.parse([*self.maps, *([f"text={self.text_column}"] if self.text_column else [])])
        options, placement = self._read_options(mapping), Placement(self.namespace)
        fingerprints = Fingerprints(os.environ.get(KEY_VARIABLE))
        known = Baseline(fingerprints).load(self.baseline) if self.baseline else None
        with ExitStack() as stack:
            destination = stack.enter_context(closing(self._destination()))
            classes = destination.judge.rulebook.classes
            vocabulary = Vocabulary(mapping, classes, keep_items=self.langgraph_items)
            wording = Wording(destination.judge, fingerprints)
            try:
                arguments = find_sources(self.sources, options, self._not_sources())
            except BadSource as bad:
                raise InvalidInput(f"{wording.path(bad.name)}: {bad.problem}") from None
            # Opened first, so that a bad path is found before the work and not after it.
            out = stack.enter_context(replacing(self.output)) if self.output else stdout
            baseline_out = (
                stack.enter_context(replacing(self.write_baseline)) if self.write_baseline else None
            )
            findings = stack.enter_context(closing(Findings()))
            seen = Baseline(fingerprints) if baseline_out else None
            with progress(
                sum(source.size for argument in arguments for source in argument.sources)
            ) as advance:
                auditor = Auditor(
                    destination, vocabulary, placement, wording, findings,
                    known=known, seen=seen, fail_on=self._failing_classes(classes), progress=advance,
                )  # fmt: skip
                report = auditor.run(arguments, allow_empty=self.allow_empty)
            if baseline_out and seen is not None:
                baseline_out.write(seen.dumps())
            writer = import_module(f"memstore.audit.reports.as_{self.report_format}")
            if self.list_files and self.report_format == "table":
                writer.write_files(report, out)
            writer.write(report, findings, out)
            out.flush()
            if report.summary.unreadable:
                return 2, _first_unreadable(report, findings)
            return int(auditor.failed and not self.write_baseline), None

    def _destination(self) -> Destination:
        if self.dry_run:
            return DryRun(self.mode, self.rules, semantic=self.semantic, trust_policies=self.trust_policies)
        return Import(
            self.db, self.mode, self.rules, semantic=self.semantic, trust_policies=self.trust_policies
        )

    def _read_options(self, mapping: FieldMap) -> ReadOptions:
        format = self.source_format and _format_named(self.source_format)
        encoding = self.encoding and _encoding_named(self.encoding)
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


def _encoding_named(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name).read()
        codecs.decode(b"\xff", name, "replace")
    except (LookupError, ValueError):
        raise InvalidInput("--encoding must name a text encoding, such as cp1252 or cp949") from None
    # Without a mark, Python's streams refuse these two instead of assuming a byte order.
    name = codecs.lookup(name).name
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def _format_named(name: str) -> str:
    """A tool's name is enough, and what follows it, as in `langgraph-sqlite`, is told from the content."""
    name = fold(name).replace("_", "-")
    for known, format in ({format: format for format in FORMATS} | _OTHER_NAMES).items():
        if f"{name}-".startswith(f"{known}-"):
            return format
    raise InvalidInput(f"--from must be one of {', '.join(FORMATS)}{suggestion(name, FORMATS)}")


def _first_unreadable(report: Report, findings: Findings) -> str:
    first = next(finding for finding in findings if finding.outcome == UNREADABLE)
    others = report.summary.unreadable - 1
    return f"{first.place}: {first.message}" + (f" (and {counted(others, 'other')})" if others else "")
