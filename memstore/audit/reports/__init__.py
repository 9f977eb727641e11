"""Write a report as a table, JSON, CSV, SARIF or a web page.

A report may have a million findings, so each writer reads them as a stream. Names in it come from other
people's files, so each writer also escapes them for whatever will show its format.
"""

import json
from collections.abc import Iterable
from typing import TextIO

FORMATS = ("table", "json", "sarif", "csv", "html")
FINDINGS = "\0findings"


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
