"""The findings as one table a class, the worst first, for a terminal."""

import textwrap
from itertools import islice
from typing import TextIO

from rich.console import Console
from rich.text import Text

from memstore.audit.report import (
    UNREADABLE,
    Advice,
    Findings,
    Report,
    ReportRow,
    counted,
    file_counts,
    headline,
    other_places,
    tally,
    unusual_rules,
    usable_fix,
)
from memstore.terminal import printable

_ROWS_A_CLASS = 100
_LOCATIONS_SHOWN = 5
_COLOURS = {"critical": "bold red", "high": "red", "medium": "yellow"}


def write(report: Report, findings: Findings, out: TextIO, *, list_files: bool) -> None:
    if list_files:
        _write_files(report, out)
    # In a log or a pipe, a folded path could not be searched for.
    console = Console(file=out, highlight=False, width=None if out.isatty() else 4000)
    advice = Advice()
    for group in findings.groups():
        total = sum(count for (name, _), count in findings.by_group.items() if name == group)
        _say(console, f"{group}: {counted(total, 'finding')}", "bold")
        shown = list(islice(findings.worst_first(group), _ROWS_A_CLASS))
        if group == UNREADABLE:
            _print_unreadable(console, shown)
        else:
            _print_class(console, shown, advice)
        if total > _ROWS_A_CLASS:
            _say(console, f"  {total - _ROWS_A_CLASS:,} more; --format csv, json or html lists them all")
        console.print()
    if advice.steps:
        _say(console, "What to do", "bold")
        for step, number in advice.steps.items():
            _wrap(console, f"{number}. {step}", 2)
        if advice.rules:
            _say(console, "Rules", "bold")
        for rule in advice.rules:
            _wrap(console, rule, 2, "dim")
        console.print()
    for note in report.notes:
        _say(
            console, f"note: {note.source}: {note.message}" + (f" ({note.count:,} times)" * (note.count > 1))
        )
    if report.searched or report.skipped:
        _say(console, f"{file_counts(report)} --list-files names them.")
    _say(console, headline(report), "bold")
    if findings:
        _say(console, tally(findings), "bold")
    for line in _closing_lines(report):
        _wrap(console, line, 0)


def _write_files(report: Report, out: TextIO) -> None:
    for group, name, detail in report.listing():
        out.write(printable(f"{group:<8}  {name}" + (f"  ({detail})" if detail else "")) + "\n")
    out.write("\n")


def _say(console: Console, line: str, style: str = "") -> None:
    console.print(Text(printable(line), style), soft_wrap=True)


def _wrap(console: Console, text: str, indent: int, style: str = "") -> None:
    for line in textwrap.wrap(printable(text), max(console.width - indent, 20), break_on_hyphens=False):
        _say(console, " " * indent + line, style)


def _print_unreadable(console: Console, findings: list[ReportRow]) -> None:
    for finding in findings:
        _say(console, f"  {finding.place}: {finding.message}")
    _wrap(console, findings[0].remedy, 2, "dim")


def _print_class(console: Console, findings: list[ReportRow], advice: Advice) -> None:
    """The place comes last, so that a long one stays in one piece. A fix that all share is said once."""
    fixes = list(filter(None, map(usable_fix, findings)))
    shared = [item for item in fixes[0] if all(item in fix for fix in fixes)] if fixes else []
    headings = ["Severity", "Outcome", "Detector", "Conf", "Do", "Place"]
    rows = [
        [f.severity, f.outcome, f.detector or "-", f"{f.confidence:.2f}", _listed(advice.numbers(f)), f.place]
        for f in findings
    ]
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)][:-1]

    def line(cells: list[str]) -> Text:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=False))
        return Text(printable("  ".join(["", *padded, cells[-1]])))

    heading = line(headings)
    heading.stylize("dim")
    console.print(heading, soft_wrap=True)
    for finding, cells in zip(findings, rows, strict=True):
        text = line(cells)
        text.stylize(_COLOURS.get(finding.severity, "") if finding.fails else "dim", 2, 2 + widths[0])
        text.append(f"  ({finding.count:,} times)" * (finding.count > 1), "bold")
        text.append("  (does not fail)" * (not finding.fails), "dim")
        console.print(text, soft_wrap=True)
        if finding.excerpt:
            _wrap(console, f"> {finding.excerpt}", 4 + widths[0], "cyan")
        _wrap(console, "; ".join(_details(finding, shared)), 4 + widths[0], "dim")
    if shared:
        _wrap(console, f"{'in every fix' if len(fixes) > 1 else 'the fix'}: {' '.join(shared)}", 2, "dim")


def _listed(numbers: list[int]) -> str:
    return ",".join(map(str, numbers))


def _details(finding: ReportRow, shared: list[str]) -> list[str]:
    classes = [name for name in finding.classes if name != finding.group]
    fix = [item for item in usable_fix(finding) if item not in shared]
    details = [
        f"in {', '.join(finding.fields)}" if finding.fields not in ([], ["text"]) else "",
        f"also {', '.join(classes)}" if classes else "",
        unusual_rules(finding),
        other_places(finding, _LOCATIONS_SHOWN),
        f"fix: {' '.join(fix)}" if fix else "",
    ]
    return list(filter(None, details))


def _closing_lines(report: Report) -> list[str]:
    lines = []
    if report.duplicates:
        lines.append(f"The store already had {report.duplicates:,} of them.")
    if report.baselined:
        lines.append(f"The baseline hides {counted(report.baselined, 'known finding')}.")
    if report.dry_run:
        lines.append("This was a dry run: nothing was written.")
    if report.summary.refused and report.mode == "enforce":
        lines.append(
            "To bring over what is refused, import with --mode repair, which adds each fix, "
            "or with --mode quarantine, which holds it for review. Running again adds no duplicates."
        )
    return lines
