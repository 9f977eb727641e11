"""Render the templates. Stored text reaches them through the filters here, which keep it plain text."""

import html
import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from memstore.model import item_names
from memstore.model.actions import STATUSES
from memstore.model.classes import MARKER, PII_CLEARANCES
from memstore.model.origins import abridged

# What could hide, or reorder, part of what a reviewer approves. Joiners stay, since scripts need them.
_UNSEEN = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_SPECIAL = re.compile(f"({_UNSEEN})|{MARKER.pattern}")
# Text that is cut to this length or less is a name, and does not say how much was left out.
_LONGEST_NAME = 80
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))
# Where the log's word is not the one that the screens use.
_WORDS = {
    "quarantined": "held",
    "update": "edit",
    "waive": "false alarm",
    "reveal": "show values",
    "forget-namespace": "erase",
    "allowed_action_hint": "action hint",
    "verification_required": "verify before use",
}
_WORD_OR_MARKER = re.compile(rf"{MARKER.pattern}|\S+|\s+")
# Comparing takes time by the square of the number of words, so longer texts are compared by line.
_MOST_COMPARED = 3000
# How much of an unchanged stretch is shown on each side of a change.
_AROUND = 80


def _marked(match: re.Match[str]) -> str:
    return f'<span class="unseen">U+{ord(match[1]):04X}</span>' if match[1] else f"<mark>{match[0]}</mark>"


def _escaped(words: str) -> str:
    return _SPECIAL.sub(_marked, html.escape(words.replace("\r\n", "\n")))


def text(value: object, most: int | None = None) -> Markup:
    """Escaped, with markers picked out and unseen characters spelt out. A cut says how much it left."""
    whole = str(value).replace("\r\n", "\n")
    shown = _escaped(whole[:most])
    if most is not None and len(whole) > most:
        left = f" {count(len(whole) - most, 'more character')}" if most > _LONGEST_NAME else ""
        shown += f'<span class="cut">…{left}</span>'
    return Markup(f"<bdi>{shown}</bdi>")


def difference(after: str, before: str) -> Markup:
    """What was taken out and put in, with a little of what is around it."""
    old, new = ([found[0] for found in _WORD_OR_MARKER.finditer(one)] for one in (before, after))
    if len(old) + len(new) > _MOST_COMPARED:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    shown = []
    for change, start, stop, at, until in SequenceMatcher(None, old, new).get_opcodes():
        gone, come = "".join(old[start:stop]), "".join(new[at:until])
        if change != "equal":
            shown += [
                f"<{tag}>{_escaped(part)}</{tag}>" for tag, part in (("del", gone), ("ins", come)) if part
            ]
        elif len(come) > 3 * _AROUND:
            shown += [_escaped(come[:_AROUND]), '<span class="cut"> … </span>', _escaped(come[-_AROUND:])]
        else:
            shown.append(_escaped(come))
    return Markup(f"<bdi>{''.join(shown)}</bdi>")


def message(words: str) -> Markup:
    """One of the store's own messages, whose backticks mean code."""
    return Markup(re.sub("`([^`<]+)`", r"<code>\1</code>", str(text(sentence(words), 1500))))


def amount(number: Decimal) -> str:
    whole, _, fraction = f"{number:,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}" if fraction.strip("0") else whole


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def plain(value: object) -> str:
    """A field's value: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else as_json(value)


def count(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def sentence(message: str) -> str:
    """One of the store's messages. If it starts with a name, such as a path or an id, that keeps its case."""
    return re.sub(r"^[a-z]+ ", lambda word: word[0].capitalize(), message).rstrip(".") + "."


def when(moment: datetime, *, exact: bool = False) -> Markup:
    ahead = (moment - datetime.now(UTC)).total_seconds()
    span = next((count(int(abs(ahead) / size), unit) for unit, size in _SPANS if abs(ahead) >= size), None)
    relative = f"in {span or 'under a minute'}" if ahead > 0 else f"{span} ago" if span else "just now"
    stamp = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
    return Markup(f'<time datetime="{stamp}Z" title="{stamp} UTC">{stamp if exact else relative}</time>')


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("memstore.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "text": text,
    "difference": difference,
    "word": lambda word: _WORDS.get(word, word),
    "label": lambda name: text(name, 60).striptags(),
    "abridged": abridged,
    "json": as_json,
    "plain": plain,
    "counted": count,
    "message": message,
    "when": when,
    "number": "{:,}".format,
    "amount": amount,
}
_templates.globals |= {
    "item_text": item_names.TEXT,
    "statuses": STATUSES,
    "pii_clearances": PII_CLEARANCES,
    "now": lambda: datetime.now(UTC),
}


def render(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    page = _templates.get_template(template).render(
        {"visit": None, "problem": None, "failure": None, **context}
    )
    return HTMLResponse(page.encode(errors="replace"), status)
