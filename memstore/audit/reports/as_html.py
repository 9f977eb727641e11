"""The report as one page that loads nothing. The findings are data in it, and are shown only as text."""

import base64
import hashlib
import sys
from collections import Counter
from importlib.resources import files
from typing import Any, TextIO, get_args

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from memstore.audit.report import Advice, Findings, Outcome, Report, ReportRow
from memstore.terminal import printable

_LOCATIONS_SHOWN = 12
_AS_THEY_ARE = {"column", "count", "severity", "fails", "confidence", "outcome", "rules"}
_FROM_THE_SOURCE = ("source", "location", "excerpt", "detector")


def write(report: Report, findings: Findings, out: TextIO) -> None:
    page = files(__package__).joinpath
    style, script, layout = (page(name).read_text("utf-8") for name in ("page.css", "page.js", "page.html"))
    advice, has_excerpts = Advice(), False
    by_class = {name: Counter[str]() for name in findings.groups()}
    for finding in findings.worst_first():
        advice.numbers(finding)
        for name in dict.fromkeys([finding.group, *finding.classes]):
            by_class.setdefault(name, Counter())[finding.outcome] += 1
        has_excerpts |= bool(finding.excerpt)
    templates = Environment(autoescape=True, finalize=_text, undefined=StrictUndefined, trim_blocks=True)
    parts = templates.from_string(layout).generate(
        policy=Markup(f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'"),
        style=Markup(style),
        script=Markup(script),
        report=report,
        findings=findings,
        advice=advice,
        has_excerpts=has_excerpts,
        by_class=by_class,
        longest=max(map(Counter.total, by_class.values()), default=0),
        outcomes=[name for name in get_args(Outcome) if any(counts[name] for counts in by_class.values())],
        rows=(_row(finding, advice) for finding in findings.worst_first(most_spots=sys.maxsize)),
    )
    out.writelines(parts)


def _row(finding: ReportRow, advice: Advice) -> dict[str, Any]:
    """What page.js shows of it."""
    return finding.model_dump(include=_AS_THEY_ARE) | {
        **{name: printable(getattr(finding, name) or "") for name in _FROM_THE_SOURCE},
        "also": printable(finding.other_places(_LOCATIONS_SHOWN)),
        "ids": list(dict.fromkeys(printable(spot.id) for spot in finding.also if spot.id)),
        "fields": [printable(name) for name in finding.fields if finding.fields != ["text"]],
        "classes": list(dict.fromkeys([finding.group, *finding.classes])),
        "cause": printable(finding.message if finding.group == "unreadable" else finding.unusual_rules),
        "advice": advice.numbers(finding),
        "fix": [printable(item) for item in finding.usable_fix],
    }


def _text(value: object) -> Markup:
    """In ASCII, so that the page is right whatever the encoding of standard output."""
    text = value if isinstance(value, Markup) else escape(printable(value))
    return Markup(text.encode("ascii", "xmlcharrefreplace").decode())


def _hash(content: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
