"""Write a report as a table, JSON, CSV, SARIF or a web page.

A report may have a million findings, so each writer reads them as a stream. Names in it come from other
people's files, so each writer also escapes them for whatever will show its format.
"""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable
from importlib import import_module
from typing import TextIO

from memstore.audit.report import Findings, Report, ReportRow
from memstore.terminal import printable

FINDINGS = "\0findings"
_PLACES_A_CELL = 100
# A spreadsheet set to another separator begins a new cell after a semicolon.
_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=[\s"]*[=+\-@])')


def write(format: str, report: Report, findings: Findings, out: TextIO) -> None:
    if format == "json":
        write_document(report.model_dump() | {"findings": FINDINGS}, map(ReportRow.model_dump, findings), out)
    elif format == "csv":
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(ReportRow.model_fields)
        for finding in findings:
            also = "; ".join(spot.location for spot in finding.also[:_PLACES_A_CELL])
            writer.writerow(map(_cell, (dict(finding) | {"also": also}).values()))
    else:  # Only the one that is asked for is imported, since some take long.
        import_module(f"{__name__}.as_{format}").write(report, findings, out)


def write_document(document: object, findings: Iterable[object], out: TextIO) -> None:
    """Indented JSON, with the findings where it has `FINDINGS`, one a line."""
    before, _, after = json.dumps(document, indent=2).rpartition(json.dumps(FINDINGS))
    out.write(before)
    write_array(findings, out)
    out.write(after + "\n")


def write_array(items: Iterable[object], out: TextIO, indent: str = "  ") -> None:
    """A JSON array, an item at a time."""
    separator = "["
    for item in items:
        out.write(f"{separator}\n{indent}  {json.dumps(item)}")
        separator = ","
    out.write("[]" if separator == "[" else f"\n{indent}]")


def _cell(value: object) -> str:
    """As a spreadsheet shows it and does not run it."""
    if isinstance(value, list):
        value = " ".join(value)
    elif isinstance(value, dict | bool):
        value = json.dumps(value)
    text = _AFTER_SEMICOLON.sub("'", printable("" if value is None else str(value)))
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
