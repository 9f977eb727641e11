"""The report as JSON, with one finding a line, and as CSV that a spreadsheet shows and does not run."""

import csv
import json
import re
import unicodedata
from typing import TextIO

from memstore.audit.report import Findings, Report, ReportRow
from memstore.audit.reports import FINDINGS, write_document
from memstore.terminal import printable

_PLACES_A_CELL = 100
# A spreadsheet set to another separator begins a new cell after a semicolon.
_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=[\s"]*[=+\-@])')


def write_json(report: Report, findings: Findings, out: TextIO) -> None:
    write_document(report.model_dump() | {"findings": FINDINGS}, map(ReportRow.model_dump, findings), out)


def write_csv(report: Report, findings: Findings, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(ReportRow.model_fields)
    for finding in findings:
        also = "; ".join(spot.location for spot in finding.also[:_PLACES_A_CELL])
        writer.writerow(map(_cell, (dict(finding) | {"also": also}).values()))


def _cell(value: object) -> str:
    if isinstance(value, list):
        value = " ".join(value)
    elif isinstance(value, dict | bool):
        value = json.dumps(value)
    text = _AFTER_SEMICOLON.sub("'", printable("" if value is None else str(value)))
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
