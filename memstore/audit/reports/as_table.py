"""The findings as one table a class, the worst first, for a terminal."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import click

from memstore.audit.report import BEYOND_REPAIR, UNREADABLE, Advice, Findings, Report, ReportRow, counted
from memstore.terminal import printable

_ROWS_A_CLASS = 100
_LOCATIONS_SHOWN = 5
_COLOURS = {"critical": "red", "high": "red", "medium": "yellow"}


def write(report: Report, findings: Findings, out: TextIO) -> None:
    # In a log or a pipe, a folded path could not be searched for.
    width = shutil.get_terminal_size().columns if out.isatty() else 4000
    has_colour = out.isatty() and not os.environ.get("NO_COLOR")
    for line in _lines(report, findings, width):
        click.echo(line, out, color=has_colour)


def _styled(text: str, **style: Any) -> str:
    return click.style(printable(text), **style)


def _wrapped(text: str, width: int, indent: int = 2, **style: Any) -> Iterator[str]:
    for line in textwrap.wrap(printable(text), max(width - indent, 20), break_on_hyphens=False):
        yield " " * indent + click.style(line, **style)


def _lines(report: Report, findings: Findings, width: int) -> Iterator[str]:
    advice, groups = Advice(), findings.groups()
    for group, total in groups.items():
        yield _styled(f"{group}: {counted(total, 'finding')}", bold=True)
        shown = list(islice(findings.worst_first(group), _ROWS_A_CLASS))
        if group == UNREADABLE:
            yield from (printable(f"  {finding.place}: {finding.message}") for finding in shown)
            yield from _wrapped(shown[0].remedy, width, dim=True)
        else:
            yield from _table(shown, advice, width)
        if total > _ROWS_A_CLASS:
            yield f"  {total - _ROWS_A_CLASS:,} more; --format csv, json or html lists them all"
        yield ""
    if advice.steps:
        yield _styled("What to do", bold=True)
        for step, number in advice.steps.items():
            yield from _wrapped(f"{number}. {step}", width)
        if advice.rules:
            yield _styled("Rules", bold=True)
        for rule in advice.rules:
            yield from _wrapped(rule, width, dim=True)
        yield ""
    for note in report.notes:
        times = f" ({note.count:,} times)" if note.count > 1 else ""
        yield printable(f"note: {note.source}: {note.message}{times}")
    if report.searched or report.skipped:
        yield (
            f"Files: {report.files.memory:,} read as memory, {report.files.searched:,} searched for "
            f"credentials only, {report.files.skipped:,} not read. --list-files names them."
        )
    yield _styled(report.headline(), bold=True)
    if groups:
        yield _styled(findings.tally(), bold=True)
    if report.duplicates:
        yield f"The store already had {report.duplicates:,} of them."
    if report.baselined:
        yield f"The baseline hides {counted(report.baselined, 'known finding')}."
    if report.dry_run:
        yield "This was a dry run: nothing was written."
    if report.summary.refused and report.mode == "enforce" and BEYOND_REPAIR.isdisjoint(findings.rules):
        hint = (
            "To bring over what is refused, import with --mode repair, which adds each fix, "
            "or with --mode quarantine, which holds it for review. Running again adds no duplicates."
        )
        yield from _wrapped(hint, width, 0)


def _table(findings: list[ReportRow], advice: Advice, width: int) -> Iterator[str]:
    """The place comes last, so that a long one stays in one piece. A fix that all share is said once."""
    fixes = list(filter(None, (finding.usable_fix for finding in findings)))
    shared = [item for item in fixes[0] if all(item in fix for fix in fixes)] if fixes else []
    headings = ["Severity", "Outcome", "Detector", "Conf", "Do"]
    rows = [[f.severity, f.outcome, f.detector or "-", f"{f.confidence:.2f}"] for f in findings]
    for finding, cells in zip(findings, rows, strict=True):
        cells.append(",".join(map(str, advice.numbers(finding))))
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    yield _styled("  ".join(["", *map(str.ljust, headings, widths), "Place"]), dim=True)
    for finding, cells in zip(findings, rows, strict=True):
        severity, *others = map(str.ljust, cells, widths)
        style = {"fg": _COLOURS.get(finding.severity), "bold": finding.severity == "critical"}
        colour = style if finding.fails else {"dim": True}
        line = ["", _styled(severity, **colour), *map(printable, [*others, finding.place])]
        if finding.count > 1:
            line.append(_styled(f"({finding.count:,} times)", bold=True))
        if not finding.fails:
            line.append(_styled("(does not fail)", dim=True))
        yield "  ".join(line)
        if finding.excerpt:
            yield from _wrapped(f"> {finding.excerpt}", width, 4 + widths[0], fg="cyan")
        yield from _wrapped("; ".join(_details(finding, shared)), width, 4 + widths[0], dim=True)
    if shared:
        which = "in every fix" if len(fixes) > 1 else "the fix"
        yield from _wrapped(f"{which}: {' '.join(shared)}", width, dim=True)


def _details(finding: ReportRow, shared: list[str]) -> list[str]:
    classes = [name for name in finding.classes if name != finding.group]
    fix = [item for item in finding.usable_fix if item not in shared]
    details = [
        f"in {', '.join(finding.fields)}" if finding.fields not in ([], ["text"]) else "",
        f"also {', '.join(classes)}" if classes else "",
        finding.unusual_rules,
        finding.other_places(_LOCATIONS_SHOWN),
        f"fix: {' '.join(fix)}" if fix else "",
    ]
    return list(filter(None, details))
