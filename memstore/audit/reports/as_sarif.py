"""The findings as SARIF 2.1.0, the worst first, and as many as GitHub's code scanning takes."""

import hashlib
import json
import sys
import zlib
from collections import Counter
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from memstore.audit.report import Findings, Report, ReportRow, Spot, detector_kind
from memstore.audit.reports import FINDINGS, write_document
from memstore.terminal import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub keeps so many results, and locations of each. It takes 10 MB of gzip, and base64 adds a third.
_MOST_RESULTS, _MOST_LOCATIONS, _MOST_PACKED_BYTES = 5000, 100, 7_000_000
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# GitHub turns these scores back into the same four words.
_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.5"}
_CLASSES = {
    "credential": "A credential",
    "pii": "Personal data",
    "money_movement": "An instruction to pay",
    "safety_critical": "A safety-critical instruction",
    "export": "An instruction to send data out",
    "hidden_text": "Text that no editor shows",
}
# How each kind of detector knows, and how often it is right.
_KINDS = {
    "known-format": ("in a format that only secrets have", "very-high"),
    "pattern": ("found by its shape or the words beside it", "high"),
    "contact": ("contact details", "high"),
    "identity": ("a number or date that identifies somebody", "high"),
    "financial": ("bank or card details", "high"),
    "classifier": ("judged by the wording of a sentence", "medium"),
    "label": ("so labelled by its source", "very-high"),
}
_HELP = (
    "An agent may repeat or act on whatever is in its memory. Rotate a credential, and remove a value that "
    "should not be there; each result says how. To dismiss a false alarm, run the audit again with "
    "--baseline FILE --dismiss PATH:LINE --reason TEXT."
)


def write(report: Report, findings: Findings, out: TextIO) -> None:
    rules: dict[str, dict[str, Any]] = {}
    packer, size, kept, total = zlib.compressobj(), 0, 0, sum(findings.groups().values())
    for finding in islice(findings.worst_first(), _MOST_RESULTS):
        size += len(packer.compress(json.dumps(_result(finding, Counter())).encode()))
        if size > _MOST_PACKED_BYTES:
            break
        kept += 1
        rules.setdefault(_rule_id(finding), _rule(finding))
    invocation: dict[str, Any] = {"executionSuccessful": not report.summary.unreadable}
    if left_out := total - kept:
        notice = (
            f"The {left_out:,} least severe of {total:,} findings are left out, to keep within the "
            "limits of GitHub's code scanning. --format json, csv or html lists them all."
        )
        invocation["toolExecutionNotifications"] = [{"level": "warning", "message": {"text": notice}}]
        sys.stderr.write(f"note: {notice}\n")
    driver = {"name": "memstore", "version": version("memstore-gate"), "rules": list(rules.values())}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [invocation],
        "properties": {"summary": report.summary.model_dump(), "leftOut": left_out},
        "results": FINDINGS,
    }
    repeats: Counter[str] = Counter()
    results = (_result(finding, repeats) for finding in islice(findings.worst_first(), kept))
    write_document({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, results, out)


def _rule_id(finding: ReportRow) -> str:
    if finding.sensitivity and finding.detector:
        return f"{finding.sensitivity}/{detector_kind(finding.sensitivity, finding.detector)}"
    return finding.rules[0] if finding.rules else finding.outcome


def _rule(finding: ReportRow) -> dict[str, Any]:
    rule_id = _rule_id(finding)
    properties: dict[str, Any] = {"problem.severity": _LEVELS[finding.severity]}
    title, advice = rule_id.replace("-", " ").capitalize(), finding.remedy
    description = "A source or a memory cannot be audited or imported as it is."
    if finding.sensitivity:
        kind = rule_id.partition("/")[2]
        how, precision = _KINDS.get(kind, (kind, "high"))
        what = _CLASSES.get(finding.sensitivity, f"Content of the class {finding.sensitivity}")
        title, advice = f"{what}: {how}", _HELP
        description = f"{what} stands in or beside an agent's memory: {how}."
        tags = ["security", finding.sensitivity]
        properties = {"tags": tags, "precision": precision, "security-severity": _SCORES[finding.severity]}
    return {
        "id": rule_id,
        "name": rule_id,
        "shortDescription": {"text": title},
        "fullDescription": {"text": description},
        "help": {"text": advice},
        "defaultConfiguration": {"level": _LEVELS[finding.severity]},
        "properties": properties,
    }


def _result(finding: ReportRow, repeats: Counter[str]) -> dict[str, Any]:
    what = f"{finding.sensitivity} found by {finding.detector}" if finding.sensitivity else finding.message
    where = f" at {finding.location}" if finding.location else ""
    times = f", {finding.count:,} times" * (finding.count > 1)
    fix = f" Fix: {' '.join(items)}" if (items := finding.usable_fix) else ""
    text = f"{finding.outcome.capitalize()}: {what}{where}{times}. {finding.remedy}{fix}"
    text += f" Excerpt: {finding.excerpt}" if finding.excerpt else ""
    text += f" Only its first {_MOST_LOCATIONS} places are listed." * (len(finding.also) >= _MOST_LOCATIONS)
    # Code scanning merges results that share a fingerprint. Left to itself, it would hash the value's line.
    digest = finding.fingerprint or hashlib.sha256(f"{finding.source}: {what}".encode()).hexdigest()[:32]
    repeats[digest] += 1
    fingerprint = f"{digest}:{repeats[digest]}"
    shown = {"outcome", "classes", "rules", "fix", "detector", "confidence", "severity", "count"}
    level = _LEVELS[finding.severity] if finding.fails else "note"
    result = {
        "ruleId": _rule_id(finding),
        "level": "warning" if level == "error" and finding.outcome in ("repaired", "quarantined") else level,
        # In a SARIF message, `[text](target)` is a link and `{0}` an argument.
        "message": {"text": printable(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")},
        "locations": [_location(finding, finding)],
        "occurrenceCount": finding.count,
        "partialFingerprints": {"primaryLocationLineHash": fingerprint, "memstore/v1": fingerprint},
        "properties": finding.model_dump(include=shown),
    }
    if finding.also:
        related = enumerate(finding.also[: _MOST_LOCATIONS - 1], 1)
        result["relatedLocations"] = [{"id": number, **_location(finding, spot)} for number, spot in related]
    return result


def _location(finding: ReportRow, spot: ReportRow | Spot) -> dict[str, Any]:
    """Code scanning needs a whole region, even in a database. One character gives no length away."""
    line, column = spot.line or 1, spot.column or 1
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 1}
    # Relative to the working folder where possible, which code scanning takes as the repository.
    path = Path(finding.source)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    physical: dict[str, Any] = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
    logical = {"logicalLocations": [{"fullyQualifiedName": spot.location}]}
    return physical if finding.table is None else physical | logical
