"""The result of an audit: its findings, their severity, and its counts.

`schemas/report.schema.json` is generated from `Report`. Severity is how much a finding would cost if it is
true. How likely it is to be true is its confidence.
"""

import hmac
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from pydantic import Field

from memstore.admission.decision import ID_COLLISION, ID_TAKEN, MARKER, VALUE_IN_NAME
from memstore.detect.pattern import PATTERNS, kind_of
from memstore.detect.vendors import vendors
from memstore.model.classes import by_precedence
from memstore.model.validation import Model

Outcome = Literal["refused", "quarantined", "repaired", "exposed", "lingering", "unreadable"]

# Some of the rules that an audit adds to the gate's.
UNKNOWN_LABEL = "unknown-label"
AMBIGUOUS_DATE = "ambiguous-date"
UNREADABLE = "unreadable"
HIDDEN_TEXT = "hidden-text"
# Hidden text is no class of the gate's, but a report lists it as it does one.
HIDDEN = "hidden_text"

# What these refuse is refused in every mode.
BEYOND_REPAIR = {HIDDEN_TEXT, ID_COLLISION, ID_TAKEN, MARKER, VALUE_IN_NAME, AMBIGUOUS_DATE, UNKNOWN_LABEL}
# The gate's own, which nearly every finding breaks.
_USUAL_RULE = "sensitive-needs-authority"

# A finding lists so many other locations.
MOST_SPOTS = 10_000

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# Stands for the detector when the source itself names the class.
LABEL = "label"
STATISTICAL = "classifier"

_KNOWN_FORMATS = frozenset(
    p.id for p in PATTERNS.values() if p.sensitivity == "credential" and p.alone >= 0.95
)
_OF_PERSONAL_DATA: dict[str, Severity] = {"identity": "high", "financial": "high", "contact": "low"}


def detector_kind(sensitivity: str, detector: str) -> str:
    """`known-format`, `pattern`, `classifier` or `label`; for personal data, its kind if that is known."""
    if detector in (STATISTICAL, LABEL):
        return detector
    if detector in _KNOWN_FORMATS or (sensitivity == "credential" and detector in vendors().formats):
        return "known-format"
    return (sensitivity == "pii" and kind_of(detector)) or "pattern"


def severity_of(sensitivity: str, detector: str) -> Severity:
    kind = detector_kind(sensitivity, detector)
    if sensitivity == "credential":
        return "critical" if kind == "known-format" else "high"
    return "high" if sensitivity == HIDDEN else _OF_PERSONAL_DATA.get(kind, "medium")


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
    detector: str | None = Field(default=None, description="What found it; `label` if it is declared.")
    confidence: float = Field(default=1.0, description="The detector's, from 0 to 1.")
    severity: Severity = "medium"
    count: int = Field(default=1, description="The memories of this source that hold just the same values.")
    also: list[Spot] = Field(default=[], description=f"Its first {MOST_SPOTS:,} other values and repeats.")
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

    @property
    def usable_fix(self) -> list[str]:
        """The fix as `field=value` items, if the source has a place for it."""
        return list(_items(self.fix)) if self.fix and self.has_fields else []

    @property
    def unusual_rules(self) -> str:
        """The rules, unless the outcome already tells which they are."""
        is_usual = self.rules == [_USUAL_RULE] or self.outcome in ("exposed", "lingering", "unreadable")
        return "" if is_usual else f"rule {', '.join(self.rules)}"

    def other_places(self, most: int) -> str:
        """Where its repeats and its other values are."""
        lines = [str(spot.line) for spot in self.also if spot.line not in (None, self.line)]
        places = list(dict.fromkeys(lines or (spot.location for spot in self.also if spot.line is None)))
        noun = ("line " if len(places) == 1 else "lines ") if lines else ""
        listed = (", " if lines else "; ").join(places[:most]) + ", …" * (len(places) > most)
        return f"{'also' if self.count > 1 else 'more'} at {noun}{listed}" if places else ""


class Summary(Model):
    """Counts. They include the findings that a baseline hides."""

    scanned: int = Field(description="Memories that were judged.")
    admitted: int
    repaired: int
    quarantined: int
    refused: int
    exposed: int = Field(description="Admitted plaintext credentials, and values in text that is no memory.")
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
    searched: list[Remark] = Field(default=[], description="Files searched for credentials only, and why.")
    skipped: list[Remark] = Field(description="Files in a folder that were not audited, and why.")
    notes: list[Remark]
    findings: list[ReportRow]

    def headline(self) -> str:
        """The counts after the colon add up to the memories. A value can also be exposed outside of them."""
        summary = Counter(self.summary.model_dump())
        scanned = summary.pop("scanned")
        within = Counter({name: summary[name] for name in ("admitted", "refused", "quarantined", "repaired")})
        within["exposed"] = scanned - within.total()
        inside, outside = _listed(within), _listed(summary - within)
        where = f"{counted(scanned, 'memory', 'memories')} in {counted(len(self.sources), 'source')}"
        return f"Scanned {where}: {inside or 'none found'}." + f" Beside them: {outside}." * bool(outside)


_TABLES = """
    CREATE TABLE rows (
        number INTEGER PRIMARY KEY, repeat BLOB UNIQUE, class TEXT, severity INTEGER, confidence REAL,
        fails INTEGER, row TEXT, count INTEGER
    );
    CREATE TABLE spots (repeat BLOB, spot TEXT);
    CREATE INDEX spots_by_row ON spots (repeat);
"""


class Findings:
    """The rows of a report, kept in a temporary database so that memory does not grow with their number."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_TABLES)
        # A repeat is known by a hash of its values, which must be of no use if it is left on a disk.
        self._key = os.urandom(16)
        self.rules: set[str] = set()
        self.fail = False

    def add(self, row: ReportRow, repeat: bytes | None = None) -> None:
        """A row with the same `repeat` as an earlier one only adds to that one's count and places."""
        self.rules.update(row.rules)
        self.fail |= row.fails
        repeat = repeat and hmac.digest(self._key, repeat, "sha256")
        fold = "UPDATE rows SET count = count + 1, fails = max(fails, ?) WHERE repeat = ?"
        if self._database.execute(fold, (row.fails, repeat)).rowcount:
            spots = [Spot(location=row.location, line=row.line, column=row.column, id=row.id), *row.also]
            listed = [(repeat, spot.model_dump_json()) for spot in spots]
            self._database.executemany("INSERT INTO spots VALUES (?, ?)", listed)
        else:
            order = row.group, SEVERITIES.index(row.severity), row.confidence, row.fails
            insert = "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, 1)"
            self._database.execute(insert, (repeat, *order, row.model_dump_json()))

    def severities(self) -> dict[Severity, int]:
        """How many rows have each that occurs, the worst first."""
        query = "SELECT severity, count(*) FROM rows GROUP BY severity ORDER BY severity DESC"
        return {SEVERITIES[rank]: count for rank, count in self._database.execute(query)}

    def tally(self) -> str:
        query = "SELECT count(*), sum(count - 1), sum(NOT fails) FROM rows"
        rows, repeats, passing = self._database.execute(query).fetchone()
        tally = f"{counted(rows, 'finding')}: {_listed(self.severities())}."
        tally += f" Repeats, listed with their first: {repeats:,}." if repeats else ""
        return tally + (f" Below what fails the run: {passing:,}." if passing else "")

    def __iter__(self) -> Iterator[ReportRow]:
        """In the order of the sources."""
        return self._select("ORDER BY number", MOST_SPOTS)

    def worst_first(self, group: str | None = None, most_spots: int = MOST_SPOTS) -> Iterator[ReportRow]:
        order = "fails DESC, severity DESC, class = 'credential' DESC, confidence DESC, number"
        return self._select(f"WHERE class = coalesce(?, class) ORDER BY {order}", most_spots, group)

    def groups(self) -> dict[str, int]:
        """How many rows each class has, by its worst; then those with no class, and what was not read."""
        counts = dict(self._database.execute("SELECT class, count(*) FROM rows GROUP BY class"))
        worst = dict(self._database.execute("SELECT class, max(severity) FROM rows GROUP BY class"))
        order = sorted(by_precedence(worst), key=lambda one: (one == UNREADABLE, one == "other", -worst[one]))
        return {name: counts[name] for name in order}

    def _select(self, clauses: str, most_spots: int, *values: object) -> Iterator[ReportRow]:
        query = f"SELECT repeat, row, count, fails FROM rows {clauses}"
        for repeat, text, count, fails in self._database.execute(query, values):
            row = ReportRow.model_validate_json(text)
            if count > 1:
                more = "SELECT spot FROM spots WHERE repeat = ? ORDER BY rowid LIMIT ?"
                spots = self._database.execute(more, (repeat, most_spots - len(row.also)))
                also = [*row.also, *(Spot.model_validate_json(spot) for (spot,) in spots)]
                row = row.model_copy(update={"count": count, "fails": bool(fails), "also": also})
            yield row

    def close(self) -> None:
        self._database.close()


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def _listed(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count > 0)


class Advice:
    """Each step of a remedy is said once, under a number that the rows refer to. So is each rule."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = {}
        self.rules: dict[str, None] = {}

    def numbers(self, finding: ReportRow) -> list[int]:
        # It would ask for `governs` where there is no place for any.
        out_of_place = finding.rules == [_USUAL_RULE] and not finding.has_fields
        if finding.outcome != "unreadable" and not out_of_place:
            self.rules[f"{finding.outcome}: {finding.message} [{', '.join(finding.rules)}]"] = None
        steps = re.split(r"(?<=\.) (?=[A-Z])", finding.remedy)
        return [self.steps.setdefault(step, len(self.steps) + 1) for step in steps]


def _items(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from (f"{name}.{item}" for item in _items(value))
        elif isinstance(value, list):
            yield f"{name}={','.join(map(str, value))}"
        else:
            yield f"{name}={str(value).lower() if isinstance(value, bool) else value}"
