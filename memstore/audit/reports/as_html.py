"""The report as one page that loads nothing. The findings are data in it, and are shown only as text."""

import base64
import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from typing import TextIO

from memstore.audit.report import (
    OUTCOMES,
    SEVERITIES,
    Advice,
    Findings,
    Remark,
    Report,
    ReportRow,
    headline,
    other_places,
    tally,
    unusual_rules,
    usable_fix,
)
from memstore.terminal import printable

_LOCATIONS_SHOWN = 12
_AS_THEY_ARE = {"column", "count", "severity", "fails", "confidence", "outcome", "rules"}
_FROM_THE_SOURCE = ("source", "location", "excerpt", "detector")


def write(report: Report, findings: Findings, out: TextIO) -> None:
    folder = files(__package__)
    style, script, page = (
        folder.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
    )
    advice, has_excerpts = Advice(), False
    by_class = {name: Counter[str]() for name in findings.groups()}
    for finding in findings.worst_first():
        advice.numbers(finding)
        for name in _classes(finding):
            by_class.setdefault(name, Counter())[finding.outcome] += 1
        has_excerpts |= bool(finding.excerpt)
    withheld = (
        "Values are withheld from the excerpts." if has_excerpts else "This page holds no memory's text."
    )
    outcomes = [name for name in OUTCOMES if any(counts[name] for counts in by_class.values())]
    parts = {
        "policy": f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        "style": style,
        "script": script,
        "tally": _text(tally(findings) if findings else "No findings."),
        "headline": _text(f"{headline(report)}{_circumstances(report)} {withheld}"),
        "empty": " hidden" * (not findings),
        "severities": _options(name for name in reversed(SEVERITIES) if findings.by_severity[name]),
        "classes": _options(by_class),
        "outcomes": _options(outcomes),
        "steps": "".join(f'<li id="do-{n}">{_with_code(step)}</li>' for step, n in advice.steps.items()),
        "rules": "".join(f"<li>{_with_code(rule)}</li>" for rule in advice.rules),
        "chart": _chart(by_class),
        "legend": "".join(f'<span class="outcome {name}">{name}</span>' for name in outcomes),
        "remarks": _remarks("Notes", report.notes)
        + _remarks("Searched for credentials only", report.searched)
        + _remarks("Not audited", report.skipped),
    }
    # One pass, so that a name that looks like a placeholder stays as it is.
    before, after = (
        re.sub(r"\{\{(\w+)\}\}", lambda m: parts[m[1]], half) for half in page.split("{{findings}}")
    )
    out.write(before + "[")
    for index, finding in enumerate(findings.worst_first(most_spots=sys.maxsize)):
        row = finding.model_dump(include=_AS_THEY_ARE) | {
            **{name: printable(getattr(finding, name) or "") for name in _FROM_THE_SOURCE},
            "also": printable(other_places(finding, _LOCATIONS_SHOWN)),
            "ids": list(dict.fromkeys(printable(spot.id) for spot in finding.also if spot.id)),
            "fields": [printable(name) for name in finding.fields if finding.fields != ["text"]],
            "classes": _classes(finding),
            "cause": printable(finding.message if finding.group == "unreadable" else unusual_rules(finding)),
            "advice": advice.numbers(finding),
            "fix": [printable(item) for item in usable_fix(finding)],
        }
        out.write(",\n" * (index > 0) + json.dumps(row).replace("<", "\\u003c"))
    out.write("]" + after)


def _classes(finding: ReportRow) -> list[str]:
    return list(dict.fromkeys([finding.group, *finding.classes]))


def _options(names: Iterable[str]) -> str:
    return "".join(f"<option>{_text(name)}</option>" for name in names)


def _with_code(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _text(text))


def _circumstances(report: Report) -> str:
    hidden = f" The baseline hides {report.baselined:,}." * (report.baselined > 0)
    return f" {'Dry run' if report.dry_run else 'Import'} in mode {report.mode}.{hidden}"


def _text(text: str) -> str:
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()


def _hash(content: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()


def _chart(by_class: dict[str, Counter[str]]) -> str:
    rows, longest = [], max(map(Counter.total, by_class.values()), default=0)
    for name, counts in by_class.items():
        bars, start = [], 0.0
        for outcome in OUTCOMES:
            if count := counts[outcome]:
                width = 100 * count / longest
                bars.append(
                    f'<rect class="{outcome}" x="{start:.3f}%" width="{max(width, 0.3):.3f}%" height="100%">'
                    f"<title>{count:,} {outcome}</title></rect>"
                )
                start += width
        rows.append(
            f'<button class="bar" value="{_text(name)}"><span>{_text(name)}</span>'
            f'<svg aria-hidden="true">{"".join(bars)}</svg><b>{counts.total():,}</b></button>'
        )
    return "".join(rows)


def _remarks(title: str, remarks: list[Remark]) -> str:
    items = "".join(
        f"<li><code>{_text(remark.source)}</code>: {_text(remark.message)}</li>" for remark in remarks
    )
    return (
        f"<details><summary>{title} ({len(remarks):,})</summary><ul>{items}</ul></details>" if remarks else ""
    )
