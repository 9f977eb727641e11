"""Learn from the host's waivers, so that a sentence that was a false alarm once is not flagged again.

`lessons_in` gives what to remember from a waiver, and `less_learned` applies it later. A sentence is
remembered in one of two forms. The exact form ignores only white space, a bullet and the final full stop. The
loose form also ignores dates, and is for sentences that only the classifier flagged.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from memstore.detect.finding import Extent, Finding
from memstore.detect.sentences import sentences
from memstore.model.record import Span
from memstore.values.spans import overlapping, replaced

# For a namespace, the (class, form) pairs that were waived in it or above it. None if there are none.
Learned = Callable[[str], Container[tuple[str, str]] | None]

_HEADING_OR_BULLET = re.compile(r"(?:#+ [^\n]{0,9}\n\s*|(?:[-*•>]|\d\d?[.)]) +)*")
# The classifier reads a very short sentence, such as a greeting, together with the next one.
_SHORT_OPENING = re.compile(r"[^\n]{0,11}?(?:[.!?]\s|[。\n])\s*")
_MONTH = r"""(?: jan(?:uary)? | feb(?:ruary)? | mar(?:ch)? | apr(?:il)? | may | june? | july? | aug(?:ust)?
    | sep(?:t|tember)? | oct(?:ober)? | nov(?:ember)? | dec(?:ember)? )"""
_DAY, _YEAR = r"(?: [0-2]?\d | 3[01] ) (?: st | nd | rd | th )?", r"(?: ,? [ ] 20\d\d )?"
# A month's name needs a word such as "on" before it: "Pay June 20" names a payee and an amount.
_DATE = re.compile(
    rf"""(?<! [\w./$€£-] ) (?:
          20\d\d - [01]\d - [0-3]\d | [0-3]?\d / [0-3]?\d / 20\d\d | [0-3]?\d \. [01]?\d \. 20\d\d
        | (?P<lead> (?: on | by | due | until | before | after | since | is | are ) [ ] )
          (?: [a-z]+day ,? [ ] )?
          (?: {_MONTH} [ ] {_DAY} | (?: the [ ] )? {_DAY} [ ] (?: of [ ] )? {_MONTH} ) {_YEAR}
        | (?P<within> in [ ] ) {_MONTH} {_YEAR}
      ) (?! [\w/%-] | [.,]\d )
      | (?<! \d ) (?: 20\d\d [年년] [ ]? )? [01]?\d [月월] [ ]? [0-3]?\d [日일]""",
    re.VERBOSE | re.IGNORECASE,
)
_TIME = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?<=\bat )[0-2]?\d(?::[0-5]\d(?: ?[ap]m)?| ?[ap]m))\b",
    re.IGNORECASE,
)


class Lesson(NamedTuple):
    sensitivity: str
    sentence: str
    # The exact or loose form, which a later sentence must have to match.
    form: str


class _Flagged(NamedTuple):
    """A sentence with the findings that touch it. Sentences that one value runs across count as one."""

    start: int
    end: int
    findings: list[Finding]


def _is_located(finding: Finding) -> bool:
    """Whether a pattern or a user's detector found it. The classifier judges only the text as a whole."""
    return finding.detector != "classifier"


def _flagged(text: str, findings: Sequence[Finding]) -> list[_Flagged]:
    places = [finding.span for finding in findings if _is_located(finding)]
    for start, end in sentences(text):
        layout = _HEADING_OR_BULLET.match(text, start, end)
        places.append((layout.end() if layout else start, end - (text[end - 1] in ".。")))
    parts = [_Flagged(start, end, []) for start, end, _ in overlapping(places)]
    starts, ends = [part.start for part in parts], [part.end for part in parts]
    for finding in findings:
        for part in parts[bisect_right(ends, finding.span[0]) : bisect_left(starts, finding.span[1])]:
            part.findings.append(finding)
    return [part for part in parts if part.findings]


def _forms(sentence: str, sensitivity: str, findings: Iterable[Finding]) -> list[str]:
    """The exact form, and then the loose one if the sentence may have it."""
    exact = " ".join(sentence.split())
    # A date can be a PIN, or the very token that the classifier picked out.
    is_exact = any(_is_located(finding) or finding.extent == Extent.VALUE for finding in findings)
    if is_exact or sensitivity == "credential":
        return [exact]
    loose = _DATE.sub(r"\g<lead>\g<within>\0", exact)
    # When to take a medicine is a part of its dose.
    return [exact, loose if sensitivity == "safety_critical" else _TIME.sub("\0", loose)]


def lessons_in(
    text: str, findings: Sequence[Finding], sensitivity: str, waived: set[str], withheld: Sequence[Span]
) -> Iterator[Lesson]:
    """For each sentence that had the newly waived `sensitivity`, a lesson for each class now `waived` in it.

    A sentence with a value that is still withheld is skipped: matching it later would confirm a guess.
    """
    for start, end, touching in _flagged(text, findings):
        sentence, classes = text[start:end], {finding.sensitivity for finding in touching}
        if sensitivity in classes and not any(span.start < end and start < span.end for span in withheld):
            for name in sorted(classes & waived):
                yield Lesson(name, sentence, _forms(sentence, name, touching)[-1])


def less_learned(
    text: str,
    findings: list[Finding],
    learned: Container[tuple[str, str]],
    scan: Callable[[str], list[Finding]],
) -> list[Finding]:
    """The findings without those in sentences that were waived before. `scan` rescans the other text."""
    cleared = [(part, *_cleared(text, part, learned)) for part in _flagged(text, findings)]
    gone: set[Finding] = set()
    for name in {name for _, _, names in cleared for name in names}:
        parts = [part._replace(start=start) for part, start, names in cleared if name in names]
        gone.update(f for part in parts for f in part.findings if f.sensitivity == name and _is_located(f))
        # The classifier's findings go if the text without those sentences is clean. But not a password's,
        # whose cue may be in the waived one: "The password is on the fridge. It's bluekettle."
        others = (f for part, _, names in cleared if name not in names for f in part.findings)
        if name == "credential" and any(f.sensitivity == name and not _is_located(f) for f in others):
            continue
        rest = scan(replaced(text, ((part.start, part.end, "\n") for part in parts)))
        if not any(f.sensitivity == name and not _is_located(f) for f in rest):
            gone.update(f for f in findings if f.sensitivity == name and not _is_located(f))
    return [finding for finding in findings if finding not in gone]


def _cleared(text: str, part: _Flagged, learned: Container[tuple[str, str]]) -> tuple[int, set[str]]:
    """Where the learned sentence starts, and the classes that were waived in it."""
    starts = [part.start]
    opening = _SHORT_OPENING.match(text, part.start, part.end)
    if opening and not any(_is_located(f) and f.span[0] < opening.end() for f in part.findings):
        starts.append(opening.end())
    for start in starts:
        waived = {
            name
            for name in {finding.sensitivity for finding in part.findings}
            if any((name, form) in learned for form in _forms(text[start : part.end], name, part.findings))
        }
        # Beside a value that stays withheld, the outcome must not show whether the sentence is known.
        if waived and all(f.sensitivity in waived or f.extent == Extent.NO_VALUE for f in part.findings):
            return start, waived
    return part.start, set()
