"""The result of an audit. `schemas/report.schema.json` is generated from `Report`."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

from pydantic import Field

from memstore.audit.severity import Severity
from memstore.memory import Model

Outcome = Literal["refused", "quarantined", "repaired", "exposed", "lingering", "unreadable"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# The rules that an audit adds to the gate's.
PLAINTEXT_CREDENTIAL = "plaintext-credential"
VALUE_OUTSIDE_MEMORY = "value-outside-memory"
LINGERING_VALUE = "lingering-value"
UNKNOWN_LABEL = "unknown-label"
AMBIGUOUS_DATE = "ambiguous-date"
UNREADABLE = "unreadable"


MOST_SPOTS = 10_000


class Spot(Model):
    """Another place of a finding."""

    location: str
    line: int | None = None
    column: int | None = None
    id: str | None = None


class ReportRow(Model):
    """Something to act on. It never holds a value, and holds a memory's text only in `excerpt`."""

    source: str = Field(description="The file or database.")
    location: str = Field(description="The line, or the table and id, in words. Empty for the whole source.")
    outcome: Outcome
    classes: list[str] = Field(default=[], description="In order of precedence.")
    rules: list[str]
    fix: dict[str, Any] | None = Field(default=None, description="Fields that would get the memory admitted.")
    message: str
    remedy: str
    line: int | None = Field(default=None, description="The worst value's line, or else the record's.")
    table: str | None = None
    id: str | None = Field(default=None, description="The memory's id, if it has one that holds no value.")
    namespace: str | None = None
    fields: list[str] = Field(default=[], description="Where in the memory the detectors fired.")
    detectors: list[str] = Field(default=[], description="The detectors that fired.")
    fingerprint: str | None = Field(default=None, description="What a baseline knows the finding by.")
    column: int | None = Field(default=None, description="Where the value starts, in characters from 1.")
    sensitivity: str | None = Field(default=None, description="The class of the worst value.")
    detector: str | None = Field(
        default=None, description="What found it; `label` if the source declares it."
    )
    confidence: float = Field(default=1.0, description="The detector's, from 0 to 1.")
    severity: Severity = "medium"
    count: int = Field(default=1, description="The memories of this source that hold just the same values.")
    also: list[Spot] = Field(
        default=[], description=f"Its other values, and repeats; the first {MOST_SPOTS:,}."
    )
    fails: bool = Field(default=True, description="Whether it meets --fail-on and the --min options.")
    has_fields: bool = Field(default=False, description="Whether the source has a place for the fix.")
    excerpt: str | None = Field(default=None, description="With --excerpts: the line, less its values.")

    @property
    def group(self) -> str:
        return self.sensitivity or (UNREADABLE if self.outcome == UNREADABLE else "other")

    @property
    def place(self) -> str:
        if self.line is None:
            return f"{self.source}: {self.location}" if self.location else self.source
        column = f":{self.column}" if self.column else ""
        return f"{self.source}:{self.line}{column}{self.location.removeprefix(f'line {self.line}')}"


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
