"""What one run of `memstore admit` was asked to do. The command's help describes each option."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from memstore.admission.parsing import suggestion
from memstore.audit.report import Severity
from memstore.audit.translation import check_template
from memstore.model.errors import InvalidInput
from memstore.sources.decoding import encoding_named
from memstore.sources.entries import ReadOptions
from memstore.sources.fields import fold
from memstore.sources.files import FORMATS

_LONGEST_REASON = 500
# One process reads for all, and cannot feed more.
_MOST_PROCESSES = 8
# How each kind of report, and a baseline, begins. Only those may be overwritten inside a source.
_OUR_OUTPUT = re.compile(
    rb'\s*$|\{\s*"(summary|memstore_baseline)":|source,location,outcome,|\w+: [\d,]+ finding'
    rb"|note: |Files: \d|(memory|searched|skipped)  |Scanned \d"
    rb'|.*(<title>memstore audit<|"name": "memstore")',
    re.DOTALL,
)


@dataclass(frozen=True, kw_only=True)
class Job:
    sources: Sequence[str] = ()
    db: str = ""
    dry_run: bool = True
    mode: str | None = None
    rules: Sequence[str] = ()
    semantic: bool = False
    trust_policies: bool = False
    namespace: str | None = None
    replace: bool = False
    date_order: str | None = None
    langgraph_items: bool = False
    source_format: str | None = None
    tables: Sequence[str] = ()
    text_column: str | None = None
    maps: Sequence[str] = ()
    encoding: str | None = None
    exclude: Sequence[str] = ()
    allow_empty: bool = False
    list_files: bool = False
    fail_on: Sequence[str] = ()
    min_confidence: float = 0.0
    min_severity: Severity = "low"
    baseline: Path | None = None
    write_baseline: Path | None = None
    dismiss: Sequence[str] = ()
    reason: str | None = None
    excerpts: bool = False
    jobs: int | None = None
    report_format: str = "table"
    output: Path | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:  # NaN too, which no finding would reach
            raise InvalidInput("--min-confidence must be a number from 0 to 1")
        if self.namespace is not None:
            check_template(self.namespace)
        if not self.dismiss and self.reason is None:
            return
        if not (self.dismiss and self.dry_run and self.baseline and self.reason and self.reason.strip()):
            raise InvalidInput("to dismiss a finding, give --dry-run, --baseline, --dismiss and --reason")
        if self.write_baseline or self.output:
            raise InvalidInput("--dismiss changes the --baseline file, and writes no other")
        if len(self.reason) > _LONGEST_REASON:
            raise InvalidInput(f"--reason takes at most {_LONGEST_REASON} characters")

    @property
    def new_baseline(self) -> Path | None:
        return self.baseline if self.dismiss else self.write_baseline

    @property
    def processes(self) -> int:
        """An import has one writer."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return (self.jobs or min(cores or 1, _MOST_PROCESSES)) if self.dry_run else 1

    def read_options(self, text_key: str) -> ReadOptions:
        format = self.source_format and fold(self.source_format).replace("_", "-")
        if self.source_format and format not in FORMATS:
            raise InvalidInput(f"--from must be one of {', '.join(FORMATS)}{suggestion(format, FORMATS)}")
        encoding = self.encoding and encoding_named(self.encoding)
        # With a dotted path, the readers need only its first step.
        text_keys = tuple(dict.fromkeys(fold(key) for key in (text_key, text_key.partition(".")[0]) if key))
        return ReadOptions(format, tuple(self.tables), text_keys, encoding, tuple(self.exclude))

    def failing_classes(self, classes: Collection[str]) -> set[str]:
        """Empty if a finding of any class fails the run."""
        names = [fold(name) for group in self.fail_on for name in group.split(",")]
        for name in names:
            if name not in classes:
                near = suggestion(name, classes)
                raise InvalidInput(f"--fail-on takes classes: {', '.join(classes)}{near}")
        return set(names)

    def own_files(self) -> list[Path]:
        """They are no sources. Closing a second handle on the store would drop its locks."""
        written = [path for path in (self.output, self.write_baseline) if path and path.is_file()]
        for path in written:
            if any(path.resolve().is_relative_to(Path(source).resolve()) for source in self.sources):
                with path.open("rb") as file:
                    if not _OUR_OUTPUT.match(file.read(1000)):
                        raise InvalidInput(f"{path}: exists, and is not a report or baseline; left untouched")
        store = [] if self.dry_run else [Path(self.db).expanduser()]
        return [*written, *store, *([self.baseline] if self.baseline else [])]
