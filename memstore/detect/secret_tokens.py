"""Where a secret with no format starts and ends, and whether a number can be one."""

import re

from memstore.detect import shapes
from memstore.detect.secret_words import UNITS
from memstore.values.normalise import Normalised, Span

REACH = 100
NUMBER = re.compile(r"[#*]?\d{1,12}(?:[ -]\d{1,6}){0,7}[#*]?(?![A-Za-z0-9%]|[.,:/-]\w)")
YEAR = re.compile(r"(?:19[5-9]|20[0-3])\d")
SYNTAX = re.compile(r"[|<>\[\]{}\\]|:.*:|\(\?|^\(|=\w|^[^+]*/[a-z]{3,}[/.]|^[-#]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_QUANTITY = re.compile(rf" ?(?:{UNITS})(?![a-z])")


def is_code(view: Normalised, number: re.Match[str], fewest_digits: int) -> bool:
    if _QUANTITY.match(view.lower, number.end()) or _ISO_DATE.match(number[0]):
        return False
    return len(shapes.digits(number[0])) >= fewest_digits


def trimmed(text: str, start: int, end: int) -> Span:
    """Less the punctuation around it. A final `!` or `#` is kept, since passwords often end so."""
    token = text[start:end]
    for opener, closer in (("**", "**"), ("(", ")")):
        inner = token.rstrip(".,;:").removeprefix(opener).removesuffix(closer)
        if len(inner) == len(token.rstrip(".,;:")) - 2 * len(opener) and inner and opener not in inner:
            start, token = start + len(opener), inner
    line = text[max(start - REACH, 0) : start].rpartition("\n")[2]
    if line.count("**") % 2 and (bare := token.rstrip(".,;:")).endswith("**") and bare.strip("*"):
        token = bare[:-2]  # the end of bold text that began before it
    closers = "".join(close for opener, close in ("()", "[]", "{}") if opener not in token)
    end = start + len(token.rstrip(".,;:?\"'` " + closers))
    if text.startswith(("-...", "_..."), end - 1):  # a key's prefix and no more, which is a stand-in
        end += 3
    return min(start + len(token) - len(token.lstrip("\"'`")), end), end
