"""The report as one page that loads nothing. The findings are data in it, and are shown only as text."""

import base64
import hashlib
import json
import re
from html import escape
from importlib.resources import files
from typing import TextIO

from memstore.audit.report import OUTCOMES, Findings, Remark, Report
from memstore.audit.reports.wording import fix_items, groups, headline
from memstore.terminal import printable


def write(report: Report, findings: Findings, out: TextIO) -> None:
    folder = files(__package__)
    style, script, page = (
        folder.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
    )
    names = groups(findings)
    outcomes = [name for name in OUTCOMES if any(name == outcome for _, outcome in findings.by_group)]
    parts = {
        "policy": f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        "style": style,
        "script": script,
        "headline": _text(headline(report) + _circumstances(report)),
        "tiles": "".join(
            f'<div class="tile{" zero" * (not count)}"><b>{count:,}</b>{name}</div>'
            for name, count in report.summary.model_dump().items()
        ),
        "chart": _chart(findings, names) if names else "<p>No findings.</p>",
        "legend": "".join(f'<span class="outcome {name}">{name}</span>' for name in outcomes),
        "outcomes": "".join(f"<option>{name}</option>" for name in outcomes),
        "remarks": _remarks("Notes", report.notes)
        + _remarks("Searched for credentials only", report.searched)
        + _remarks("Not audited", report.skipped),
    }
    # One pass, so that a name that looks like a placeholder stays as it is.
    before, after = (
        re.sub(r"\{\{(\w+)\}\}", lambda m: parts[m[1]], half) for half in page.split("{{findings}}")
    )
    out.write(before + "[")
    for index, finding in enumerate(findings):
        row = {
            "source": printable(finding.source),
            "location": printable(finding.location),
            "outcome": finding.outcome,
            "classes": finding.classes or [finding.group],
            "rules": finding.rules,
            "message": printable(finding.message),
            "remedy": finding.remedy,
            "fix": [printable(item) for item in fix_items(finding.fix)],
        }
        out.write(",\n" * (index > 0) + json.dumps(row).replace("<", "\\u003c"))
    out.write("]" + after)


def _circumstances(report: Report) -> str:
    hidden = f" The baseline hides {report.baselined:,}." * (report.baselined > 0)
    return f" {'Dry run' if report.dry_run else 'Import'} in mode {report.mode}.{hidden}"


def _text(text: str) -> str:
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()


def _hash(content: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()


def _chart(findings: Findings, names: list[str]) -> str:
    totals = {name: sum(findings.by_group[name, outcome] for outcome in OUTCOMES) for name in names}
    rows = []
    for name, total in totals.items():
        bars, start = [], 0.0
        for outcome in OUTCOMES:
            if count := findings.by_group[name, outcome]:
                width = 100 * count / max(totals.values())
                bars.append(
                    f'<rect class="{outcome}" x="{start:.3f}%" width="{max(width, 0.3):.3f}%" height="100%">'
                    f"<title>{count:,} {outcome}</title></rect>"
                )
                start += width
        rows.append(
            f'<button class="bar" value="{_text(name)}"><span>{_text(name)}</span>'
            f'<svg aria-hidden="true">{"".join(bars)}</svg><b>{total:,}</b></button>'
        )
    return "".join(rows)


def _remarks(title: str, remarks: list[Remark]) -> str:
    items = "".join(
        f"<li><code>{_text(remark.source)}</code>: {_text(remark.message)}</li>" for remark in remarks
    )
    return (
        f"<details><summary>{title} ({len(remarks):,})</summary><ul>{items}</ul></details>" if remarks else ""
    )
