"""The findings as SARIF 2.1.0, for code scanning."""

import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from memstore.audit.output import write_array
from memstore.audit.report import Findings, Report, ReportRow
from memstore.audit.reports.wording import fix_items
from memstore.terminal import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RESULTS = "\0results"


def write(report: Report, findings: Findings, out: TextIO) -> None:
    rules: dict[str, str] = {}
    for finding in findings:
        rules.setdefault(_rule(finding), finding.remedy)
    driver = {
        "name": "memstore",
        "version": version("memstore-gate"),
        "rules": [
            {"id": rule, "shortDescription": {"text": rule.replace("-", " ")}, "help": {"text": remedy}}
            for rule, remedy in rules.items()
        ],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not report.summary.unreadable}],
        "properties": {"summary": report.summary.model_dump()},
        "results": _RESULTS,
    }
    log = json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
    before, _, after = log.rpartition(json.dumps(_RESULTS))
    out.write(before)
    repeats: Counter[int] = Counter()
    write_array((_result(finding, repeats) for finding in findings), out)
    out.write(after + "\n")


def _rule(finding: ReportRow) -> str:
    return finding.rules[0] if finding.rules else finding.outcome


def _result(finding: ReportRow, repeats: Counter[int]) -> dict[str, Any]:
    physical: dict[str, Any] = {"artifactLocation": {"uri": _uri(finding.source)}}
    if finding.line is not None:
        physical["region"] = {"startLine": finding.line}
    location: dict[str, Any] = {"physicalLocation": physical}
    if finding.table is not None:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.location}]
    classes = f" ({', '.join(finding.classes)})" if finding.classes else ""
    where = f" at {finding.location}" if finding.location else ""
    fix = f" Fix: {' '.join(fix_items(finding.fix))}" if finding.fix else ""
    text = printable(f"{finding.outcome}{classes}{where}: {finding.message}. {finding.remedy}{fix}")
    result = {
        "ruleId": _rule(finding),
        "level": "warning" if finding.outcome in ("repaired", "quarantined") else "error",
        # In a SARIF message, `[text](target)` is a link and `{0}` an argument.
        "message": {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")},
        "locations": [location],
        "properties": finding.model_dump(include={"outcome", "classes", "rules", "fix"}),
    }
    if finding.fingerprint:
        # Code scanning merges results that share a fingerprint.
        key = int(finding.fingerprint[:15], 16)
        repeats[key] += 1
        result["partialFingerprints"] = {"memstore/v1": f"{finding.fingerprint}:{repeats[key]}"}
    return result


def _uri(source: str) -> str:
    """Relative to the working folder where possible, which code scanning takes as the repository."""
    path = Path(source)
    if path.is_absolute() and not path.is_relative_to(Path.cwd()):
        return path.as_uri()
    return quote((path.relative_to(Path.cwd()) if path.is_absolute() else path).as_posix())
