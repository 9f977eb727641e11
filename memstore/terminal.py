"""Keep users' text as text on a terminal."""

import re

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """One line that can neither move the cursor nor pose as another line of output."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))
