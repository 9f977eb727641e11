"""Expand the patterns' examples, so that no token in a vendor's format is kept in the repository."""

import random
import re
import string

from memstore.detect.vendors import vendors

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_uppercase + string.digits,
    "l": string.ascii_lowercase + string.digits,
    "h": "0123456789abcdef",
    "d": string.digits,
}


def expand(example, seed=0):
    """Replace <a20> with 20 random letters and digits; u and l have one case, h is hex and d decimal."""
    rng = random.Random(seed)
    return re.sub(r"<([aulhd])(\d+)>", lambda m: "".join(rng.choices(ALPHABETS[m[1]], k=int(m[2]))), example)


def tokens_of(form):
    """A vendor's true example with each of its prefixes, not yet expanded."""
    return [form.hit.replace("…", prefix) for prefix in form.prefixes]


TOKEN_HITS = [f"use ⟦{token}⟧ for now" for form in vendors().formats.values() for token in tokens_of(form)]


def unmark(example, seed=0):
    """The text of an example, and the values that ⟦⟧ enclose in it."""
    marked = expand(example, seed)
    return re.sub("[⟦⟧]", "", marked), re.findall("⟦(.*?)⟧", marked, re.DOTALL)
