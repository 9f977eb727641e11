"""Phrases that the reports share."""

from typing import Any

from memstore.audit.report import OUTCOMES, UNREADABLE, Findings, Report
from memstore.classes import by_precedence


def groups(findings: Findings) -> list[str]:
    """The classes in order of precedence, then findings with no class, then what could not be read."""
    return sorted(
        by_precedence(group for group, _ in findings.by_group),
        key=lambda group: (group == UNREADABLE, group == "other"),
    )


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
