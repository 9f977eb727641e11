"""The report as JSON, with one finding a line."""

import json
from typing import TextIO

from memstore.audit.output import write_array
from memstore.audit.report import Report
from memstore.audit.rows import Findings


def write(report: Report, findings: Findings, out: TextIO) -> None:
    head = json.dumps(report.model_dump(exclude={"findings"}), indent=2).removesuffix("\n}")
    out.write(f'{head},\n  "findings": ')
    write_array((finding.model_dump() for finding in findings), out)
    out.write("\n}\n")
