"""The findings as one table a class, for a terminal."""

from collections import defaultdict
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from memstore.audit.report import UNREADABLE, Findings, Report, ReportRow
from memstore.audit.reports.wording import counted, file_counts, fix_items, groups, headline
from memstore.terminal import printable

_ROWS_A_CLASS = 100
_WIDE = 130
_COLOURS = {"refused": "red", "exposed": "red", "unreadable": "red", "repaired": "green"}


def write(report: Report, findings: Findings, out: TextIO) -> None:
    # In a log or a pipe, a folded path could not be searched for.
    console = Console(file=out, highlight=False, width=None if out.isatty() else 4000)
    shown: dict[str, list[ReportRow]] = defaultdict(list)
    for finding in findings:
        if len(shown[finding.group]) < _ROWS_A_CLASS:
            shown[finding.group].append(finding)
    for group in groups(findings):
        total = sum(count for (name, _), count in findings.by_group.items() if name == group)
        _say(console, f"{group}: {counted(total, 'finding')}", "bold")
        (_print_unreadable if group == UNREADABLE else _print_class)(console, shown[group])
        if total > _ROWS_A_CLASS:
            _say(console, f"  {total - _ROWS_A_CLASS:,} more; --format csv, json or html lists them all")
        console.print()
    for note in report.notes:
        _say(
            console, f"note: {note.source}: {note.message}" + (f" ({note.count:,} times)" * (note.count > 1))
        )
    if report.searched or report.skipped:
        _say(console, f"{file_counts(report)} --list-files names them.")
    _say(console, headline(report), "bold")
    for line in _advice(report):
        _say(console, line)


def write_files(report: Report, out: TextIO) -> None:
    for group, name, detail in report.listing():
        out.write(printable(f"{group:<8}  {name}" + (f"  ({detail})" if detail else "")) + "\n")
    out.write("\n")


def _say(console: Console, line: str, style: str = "") -> None:
    console.print(Text(printable(line), style), soft_wrap=True)


def _print_unreadable(console: Console, findings: list[ReportRow]) -> None:
    _print_table(console, [{"Place": finding.place, "Cause": finding.message} for finding in findings])
    _say(console, f"  {findings[0].remedy}")


def _print_class(console: Console, findings: list[ReportRow]) -> None:
    """What the rows have in common is said once, below them."""
    fixes = [fix_items(finding.fix) for finding in findings if finding.fix]
    shared = [item for item in fixes[0] if all(item in fix for fix in fixes)] if fixes else []
    rows = [
        {
            "Place": finding.place,
            "Field": ", ".join(finding.fields) if finding.fields != ["text"] else "",
            "Also": ", ".join(finding.classes[1:]),
            "Outcome": finding.outcome,
            "Rule": ", ".join(finding.rules),
            "Fix": " ".join(item for item in fix_items(finding.fix) if item not in shared),
        }
        for finding in findings
    ]
    reasons = {(f.outcome, ", ".join(f.rules), f.message, f.remedy): None for f in findings}
    outcomes = {finding.outcome for finding in findings}
    if console.width < _WIDE:
        rows = [line for row in rows for line in _stacked(row, name_rule=len(reasons) > len(outcomes))]
    _print_table(console, rows)
    for outcome, rules, message, remedy in reasons:
        _say(console, f"  {outcome} [{rules}]: {message}")
        _say(console, f"    {remedy}")
    if shared:
        _say(console, f"  fix{', for each' * (len(fixes) > 1)}: {' '.join(shared)}")


def _stacked(row: dict[str, str], *, name_rule: bool) -> list[dict[str, str]]:
    """A row for a narrow screen. The outcome stands for the rule unless it has several."""
    details = ("Field", "Also", *(["Rule"] if name_rule else []), "Fix")
    below = [{"Outcome": "", "Place": f"  {name.lower()}: {row[name]}"} for name in details if row[name]]
    return [{"Outcome": row["Outcome"], "Place": row["Place"]}, *below]


def _print_table(console: Console, rows: list[dict[str, str]]) -> None:
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="underline")
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading == "Outcome")
    for row in rows:
        table.add_row(*(Text(printable(row[name]), _COLOURS.get(row[name], "")) for name in headings))
    console.print(table)


def _advice(report: Report) -> list[str]:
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
