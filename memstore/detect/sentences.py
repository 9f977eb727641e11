"""Cut a text into the passages that the classifier judges."""

import re

from memstore.detect.normalise import Span

_SHORTEST = 12  # a fragment says too little to be judged alone, so it joins what follows
_LONGEST = 400

_BREAK = re.compile(
    r"(?=[.!?。\n])(?:"  # lets the search skip other characters quickly
    # A full stop, unless it ends a title, a common abbreviation or an initial.
    r"\.(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|no|Nr|vs|Sr|Jr|Co|Rd|ca)\.)(?<!\b(?:Mrs|Sra|Mme|Ltd|Inc"
    r"|Apt|Ave|etc)\.)"
    r"(?<!\b(?:Prof|Corp|acct|incl)\.)(?<!approx\.)[\"')]?(?=\s)"
    # An exclamation mark may be the end of a password, with more of the sentence to come.
    r"|[!?][\"')]?(?=\s{1,8}[^\sa-z])|。"
    # A line that is only wrapped, or that ends in a colon, goes on.
    r"|(?<![:,])\n(?! {0,8}[a-z]+ [a-z]))"
)


def sentences(text: str) -> list[Span]:
    """Spans without their surrounding white space. A very long sentence is cut between words."""
    spans: list[Span] = []
    start = 0
    for end in [*(match.end() for match in _BREAK.finditer(text)), len(text)]:
        if end - start < _SHORTEST and end < len(text):
            continue
        while start < end:
            stop = end
            if end - start > _LONGEST:
                space = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST * 3 // 4)
                stop = space if space > 0 else start + _LONGEST * 3 // 4
            piece = text[start:stop]
            if stripped := piece.strip():
                first = stop - len(piece.lstrip())
                spans.append((first, first + len(stripped)))
            start = stop
    return spans
