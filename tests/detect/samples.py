"""Expand the patterns' examples, so that no token in a vendor's format is kept in the repository."""

import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_uppercase + string.digits,
    "h": "0123456789abcdef",
    "d": string.digits,
}


def expand(example, seed=0):
    """Replace <a20> with 20 random letters and digits; u is upper case, h hexadecimal and d decimal."""
    rng = random.Random(seed)
    return re.sub(r"<([auhd])(\d+)>", lambda m: "".join(rng.choices(ALPHABETS[m[1]], k=int(m[2]))), example)


def unmark(example, seed=0):
    """The text of an example, and the values that ⟦⟧ enclose in it."""
    marked = expand(example, seed)
    return re.sub("[⟦⟧]", "", marked), re.findall("⟦(.*?)⟧", marked, re.DOTALL)
