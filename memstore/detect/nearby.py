"""Tokens that look like secrets, near a cue word that points to no value, or near another secret."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from memstore.detect import shapes
from memstore.detect.keywords import near
from memstore.detect.secret_tokens import NUMBER, REACH, SYNTAX, YEAR, is_code, trimmed
from memstore.detect.secret_words import LINKS, Cue
from memstore.values.normalise import Normalised, Span

_KEYS = frozenset({Cue.KEY, Cue.TOKEN})
_CANDIDATE = re.compile(r"(?<![!#-&(-+\--:<>-_a-~])[!#-&(-+\--:<>-_a-~ß]{4,}+(?:={1,2}(?![!-~]))?")
_LONG_NAME = re.compile(r"[\w.(]{16,}")  # OAuth2BearerCredential
_SEGMENTED = re.compile(r"(?:[^-:/]{1,16}[-:/]){3}|\d\d-[A-Za-z]{3}-\d")  # a host, a part or a date
_PRODUCT = re.compile(r"[A-Za-z]+\d{1,3}")  # Safari17
_WORD_AND_NUMBER = re.compile(r"[a-z]{5,}\d{3,4}")
_NAMES_SOMETHING = re.compile(
    r"(?:\b(?:room|port|unit|flat|suite|ticket|issue|pr|order|model|version|build|rfc|iso|error|line|number"
    r"|no\.|for|on|into|see|about|host|server|branch|commit|(?:in|login|on) as)|id|user|name|zip)\W{1,4}$"
)
_SENTENCE_END = re.compile(r"[.?](?: |$)|[。\n]|\Z")
_LEADS = re.compile(r"(?<!_)(?:[^\n.]{1,60}\?|[\w ]{1,40}[:*]{0,3}\r?\n(?! +\w))")
_LINKED = re.compile(
    rf"(?:[:=はは는은是]|\b(?:it's|{LINKS}|now|with|use|using|enter|type|try|con|mit|avec|or|and"
    rf"|then)) ?[\"'`]?$"
)


def find_nearby(
    view: Normalised, open_cues: Mapping[Cue, Sequence[Span]], answered: Sequence[Span]
) -> Iterator[tuple[str, Span, float]]:
    """`answered` is the values that cues did point to."""
    text = view.cased
    stops: list[Span] = []
    leading = {
        kind: [cue for cue in open_cues.get(kind, ()) if _LEADS.match(text, cue[0])]
        for kind in (Cue.PASSWORD, Cue.CODE)
    }
    for start, end in _candidates(text):
        if near(answered, start + 1, end - 1, 0, 0):
            continue
        stops = stops or [(0, 0), *(match.span() for match in _SENTENCE_END.finditer(text))]
        before, after = _room(stops, start, end)
        linked = bool(_LINKED.search(view.lower, max(start - 14, 0), start))
        kinds = {kind for kind, spans in open_cues.items() if near(spans, start, end, before, min(after, 60))}
        # "The password changed. It is now X.", or the answer to a question, or an item of a list.
        # After another label, only if the cue is a heading or a question.
        labelled = text[max(start - 3, 0) : start].rstrip(" \"'").endswith((":", "="))
        if before < 20 and (linked or (before < 5 and after < 2)):
            earlier = leading if labelled else open_cues
            kinds |= {kind for kind in leading if near(earlier.get(kind, ()), start, start, 80, 0)}
        beside_secret = near(answered, start, end, before, after)
        token = text[start:end]
        if not (kinds or beside_secret) or shapes.is_placeholder(token):
            continue
        named = _NAMES_SOMETHING.search(view.lower, max(start - 14, 0), start)
        holds_cue = any(near(spans, start + 1, end - 1, 0, 0) for spans in open_cues.values())
        answers = text.endswith("?\n", 0, start - before)  # and its label is a speaker
        if (named and not answers) or SYNTAX.search(token) or (holds_cue and _LONG_NAME.fullmatch(token)):
            continue
        linked = linked or (beside_secret and text.endswith(", ", 0, start))
        if (number := NUMBER.match(text, start)) and not shapes.is_mixed(token):
            wanted = Cue.CODE in kinds or (linked and (beside_secret or Cue.PASSWORD in kinds))
            if wanted and not YEAR.fullmatch(token) and is_code(view, number, 4):
                yield Cue.CODE.value, number.span(), 0.7
        elif _is_secret(token, kinds, linked) or (beside_secret and _is_companion(token, linked)):
            yield (Cue.KEY if kinds & _KEYS else Cue.PASSWORD).value, (start, end), 0.75


def _candidates(text: str) -> Iterator[Span]:
    """The tokens that are more than plain words."""
    for match in _CANDIDATE.finditer(text):
        if not match[0].rstrip(".:?").isalpha():
            start, end = trimmed(text, match.start() + match[0].startswith("("), match.end())
            if text.startswith("=", end):  # the name of a setting is no part of a value
                end = max(start, text.rfind("&", start, end))
            if start < end and not text[start:end].isalpha():
                yield start, end


def _is_secret(token: str, kinds: set[Cue], linked: bool) -> bool:
    if not kinds:
        return False
    if shapes.is_chain(token):
        return linked and not kinds.isdisjoint((Cue.PASSWORD, Cue.PHRASE, *_KEYS))
    if shapes.is_identifier(token):
        return linked and bool(kinds & _KEYS) and len(token) >= 16 and len(token) not in (36, 40)
    if not linked and _SEGMENTED.match(token):
        return False
    if shapes.is_random(token):
        return kinds != {Cue.ANY_KEY}
    if kinds & {Cue.PASSWORD, Cue.PHRASE}:
        return _is_companion(token, linked or bool(_WORD_AND_NUMBER.fullmatch(token)))
    if kinds <= {Cue.TOKEN, Cue.ANY_KEY} and len(token) < 10:
        return False
    if Cue.CODE in kinds and linked and token.isupper():
        return shapes.is_mixed(token)
    if Cue.LOGIN in kinds and linked and _WORD_AND_NUMBER.fullmatch(token):
        return shapes.is_mixed(token)
    return (
        kinds != {Cue.ANY_KEY}
        and (linked or (Cue.LOGIN in kinds and not _PRODUCT.fullmatch(token)))
        and _is_companion(token, linked=False)
    )


def _is_companion(token: str, linked: bool) -> bool:
    """Whether it could be a second secret in a sentence that holds one: an old password, or the next code."""
    # With no digit, a symbol is more often syntax: `user@host`.
    could_be = any(map(str.isdigit, token)) or "!" in token
    return could_be and (shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token)))


def _room(stops: Sequence[Span], start: int, end: int) -> tuple[int, int]:
    """How far the token's sentence runs before and after it, up to the reach of a cue."""
    index = bisect_left(stops, (start, start + 1))
    return min(start - stops[index - 1][1], REACH), min(stops[index][0] - end, REACH)
