"""Phrases that the reports share."""

import re
from typing import Any

from memstore.audit.report import OUTCOMES, Report, ReportRow
from memstore.audit.rows import Findings
from memstore.audit.severity import SEVERITIES

_DEFAULT_RULE = "sensitive-needs-authority"


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def headline(report: Report) -> str:
    summary = report.summary.model_dump()
    counts = [f"{summary[name]:,} {name}" for name in ("admitted", *OUTCOMES) if summary[name]]
    scanned = counted(report.summary.scanned, "memory", "memories")
    return (
        f"Scanned {scanned} in {counted(len(report.sources), 'source')}: {', '.join(counts) or 'none found'}."
    )


def file_counts(report: Report) -> str:
    files = report.files
    return (
        f"Files: {files.memory:,} read as memory, {files.searched:,} searched for credentials only, "
        f"{files.skipped:,} not read."
    )


def tally(findings: Findings) -> str:
    counts = [f"{count:,} {name}" for name in reversed(SEVERITIES) if (count := findings.by_severity[name])]
    passing = findings.passing()
    tallied = f"{counted(len(findings), 'finding')}: {', '.join(counts)}."
    return f"{tallied} Below what fails the run: {passing:,}." if passing else tallied


def other_places(finding: ReportRow, most: int) -> str:
    """Where its repeats and its other values are."""
    lines = list(
        dict.fromkeys(str(spot.line) for spot in finding.also if spot.line not in (None, finding.line))
    )
    places = lines or list(dict.fromkeys(spot.location for spot in finding.also if spot.line is None))
    if not places:
        return ""
    noun = ("line " if len(lines) == 1 else "lines ") if lines else ""
    listed = (", " if lines else "; ").join(places[:most]) + ", …" * (len(places) > most)
    return f"{'also' if finding.count > 1 else 'more'} at {noun}{listed}"


def usable_fix(finding: ReportRow) -> list[str]:
    return fix_items(finding.fix) if finding.has_fields else []


class Advice:
    """Each step of a remedy is said once, under a number that the rows refer to. So is each rule."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = {}
        self.rules: dict[str, None] = {}

    def numbers(self, finding: ReportRow) -> list[int]:
        # It would ask for `governs` where there is no place for any.
        out_of_place = finding.rules == [_DEFAULT_RULE] and not finding.has_fields
        if finding.outcome != "unreadable" and not out_of_place:
            self.rules[f"{finding.outcome}: {finding.message} [{', '.join(finding.rules)}]"] = None
        steps = re.split(r"(?<=\.) (?=[A-Z])", finding.remedy)
        return [self.steps.setdefault(step, len(self.steps) + 1) for step in steps]


def unusual_rules(finding: ReportRow) -> str:
    """The rules, unless the outcome already tells which they are."""
    is_usual = finding.rules == [_DEFAULT_RULE] or finding.outcome in ("exposed", "lingering", "unreadable")
    return "" if is_usual else f"rule {', '.join(finding.rules)}"


def fix_items(fix: dict[str, Any] | None) -> list[str]:
    """A fix as `field=value` items."""
    items = []
    for name, value in (fix or {}).items():
        if isinstance(value, dict):
            items += [f"{name}.{item}" for item in fix_items(value)]
        elif isinstance(value, list):
            items.append(f"{name}={','.join(map(str, value))}")
        else:
            items.append(f"{name}={str(value).lower() if isinstance(value, bool) else value}")
    return items
