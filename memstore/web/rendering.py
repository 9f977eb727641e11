"""Render the templates. Stored text reaches them through the filters here, which keep it plain text."""

import html
import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from memstore.model import item_names
from memstore.model.classes import MARKER

# What could hide, or reorder, part of what a reviewer approves. Joiners stay, since scripts need them.
_UNSEEN = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_SPECIAL = re.compile(f"({_UNSEEN})|{MARKER.pattern}")
# Text that is cut to this length or less is a name, and does not say how much was left out.
_LONGEST_NAME = 80
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))


def _marked(match: re.Match[str]) -> str:
    return f'<span class="unseen">U+{ord(match[1]):04X}</span>' if match[1] else f"<mark>{match[0]}</mark>"


def text(value: object, most: int | None = None) -> Markup:
    """Escaped, with markers picked out and unseen characters spelt out. A cut says how much it left."""
    whole = str(value).replace("\r\n", "\n")
    shown = _SPECIAL.sub(_marked, html.escape(whole[:most]))
    if most is not None and len(whole) > most:
        left = f" {count(len(whole) - most, 'more character')}" if most > _LONGEST_NAME else ""
        shown += f'<span class="cut">…{left}</span>'
    return Markup(f"<bdi>{shown}</bdi>")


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
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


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
    "json": as_json,
    "plain": plain,
    "counted": count,
    "message": message,
    "when": when,
    "number": "{:,}".format,
    "amount": amount,
}
_templates.globals["item_text"] = item_names.TEXT


def render(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    page = _templates.get_template(template).render({"visit": None, "problem": None, **context})
    return HTMLResponse(page.encode(errors="replace"), status)
