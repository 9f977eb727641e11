"""The result of an audit. `schemas/report.schema.json` is generated from `Report`."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, get_args

from pydantic import Field

from memstore.memory import Model

Outcome = Literal["refused", "quarantined", "repaired", "exposed", "lingering", "unreadable"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# The rules that an audit adds to the gate's.
PLAINTEXT_CREDENTIAL = "plaintext-credential"
VALUE_OUTSIDE_MEMORY = "value-outside-memory"
LINGERING_VALUE = "lingering-value"
UNKNOWN_LABEL = "unknown-label"
ID_COLLISION = "id-collision"
UNREADABLE = "unreadable"


class ReportRow(Model):
    """Something to act on. It never holds a value or a memory's text."""

    source: str = Field(description="The file or database.")
    location: str = Field(description="The line, or the table and id, in words. Empty for the whole source.")
    outcome: Outcome
    classes: list[str] = Field(default=[], description="In order of precedence.")
    rules: list[str]
    fix: dict[str, Any] | None = Field(default=None, description="Fields that would get the memory admitted.")
    message: str
    remedy: str
    line: int | None = None
    table: str | None = None
    id: str | None = Field(default=None, description="The memory's id, if it has one that holds no value.")
    namespace: str | None = None
    fields: list[str] = Field(default=[], description="Where in the memory the detectors fired.")
    detectors: list[str] = Field(default=[], description="The detectors that fired.")
    fingerprint: str | None = Field(default=None, description="What a baseline knows the finding by.")

    @property
    def group(self) -> str:
        return self.classes[0] if self.classes else UNREADABLE if self.outcome == UNREADABLE else "other"

    @property
    def place(self) -> str:
        if self.line is not None:
            return f"{self.source}:{self.location.removeprefix('line ')}"
        return f"{self.source}: {self.location}" if self.location else self.source


class Summary(Model):
    """Counts. They include the findings that a baseline hides."""

    scanned: int = Field(description="Memories that were judged.")
    admitted: int
    repaired: int
    quarantined: int
    refused: int
    exposed: int = Field(
        description="Plaintext credentials that the gate admits, and values in text that is no memory."
    )
    lingering: int = Field(description="Values that were deleted or replaced, and are still in a history.")
    unreadable: int = Field(description="Sources and records that could not be audited.")


class Audited(Model):
    source: str
    formats: list[str]
    scanned: int


class Remark(Model):
    source: str
    message: str
    count: int = 1


class FileCounts(Model):
    """How the files were handled. `sources`, `searched` and `skipped` list them."""

    memory: int = Field(description="Read as memory.")
    searched: int = Field(description="Other data and prose, searched for credentials only.")
    skipped: int = Field(description="Not read: source code, caches, media. A whole folder counts once.")


class Report(Model):
    """The output of `memstore admit --format json`."""

    summary: Summary
    dry_run: bool
    mode: str
    duplicates: int = Field(description="Memories that the store already had.")
    baselined: int = Field(description="Findings that the baseline knows, and that are left out.")
    files: FileCounts = FileCounts(memory=0, searched=0, skipped=0)
    sources: list[Audited]
    searched: list[Remark] = Field(
        default=[], description="Files that were searched for credentials only, and why."
    )
    skipped: list[Remark] = Field(description="Files in a folder that were not audited, and why.")
    notes: list[Remark]
    findings: list[ReportRow]

    def listing(self) -> Iterator[tuple[str, str, str]]:
        """Each file's group, its name, and its format or why it is not memory."""
        yield from (("memory", one.source, ", ".join(one.formats)) for one in self.sources)
        for group, remarks in (("searched", self.searched), ("skipped", self.skipped)):
            yield from ((group, remark.source, remark.message) for remark in remarks)


class Findings:
    """Findings kept in a temporary file, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(4 << 20)  # noqa: SIM115 (closed by `close`)
        self.by_group: Counter[tuple[str, Outcome]] = Counter()

    def add(self, finding: ReportRow) -> None:
        self._file.write(finding.model_dump_json().encode() + b"\n")
        self.by_group[finding.group, finding.outcome] += 1

    def __len__(self) -> int:
        return self.by_group.total()

    def __iter__(self) -> Iterator[ReportRow]:
        self._file.seek(0)
        return map(ReportRow.model_validate_json, self._file)

    def close(self) -> None:
        self._file.close()
