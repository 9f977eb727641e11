"""Passwords, keys and door codes that have no format, found by the words around them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from memstore.detect import shapes
from memstore.detect.keywords import near
from memstore.detect.normalise import MASK, Normalised, Span
from memstore.detect.patterns.secret_words import FILLERS, FUNCTION_WORDS, LINKS, PREDICATES, UNITS, Cue

_REACH = 100
_LONGEST_JUDGED = 160  # a longer token is judged by its start
_FINDERS = (Cue.PHRASE, Cue.PASSWORD, Cue.CODE, Cue.KEY, Cue.LOGIN, Cue.ANY_KEY)
_FEWEST_DIGITS = {Cue.CODE: 4, Cue.PASSWORD: 4, Cue.PHRASE: 4, Cue.KEY: 8}

_TOKEN = r"[!-~ß§£€¡¿\x01]"
_LINK = rf"[\"'`*\])]{{0,2}} ?(?:=>|:=|->|[:=→]|[はがをも는은가를을] ?[、:]?)|(?: -|'s|,? (?:{LINKS})\b:?)"
_AFTER_LINK = rf"\s{{0,8}}(?:(?:{FILLERS}),? ){{0,3}}"
# "password: X", "password is now X"
_DIRECT = re.compile(rf"(?: ?\([^()\n]{{1,30}}\))?(?:{_LINK}){_AFTER_LINK}")
# "password for the guest wifi is X"
_QUALIFIED = re.compile(
    r" (?:for|of|to|on|at|in|del?|du|des|der|fur|vom|zum|zur|pour|para|i|we|she|he|they)\b"
    rf"(?:[^\n.;:=,\x01]|\.(?! )){{1,60}}?(?:{_LINK}){_AFTER_LINK}"
)
# "password X". Only Korean and Japanese need no space.
_ADJACENT = re.compile(r"(?:[ \t,]{1,3}|(?<=[^\x00-\x7f]))\(?")
_QUOTED = re.compile(
    r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'(?!\w)|`([^`\n]{1,200})`"""
    r"""|[「«『] ?([^」»』\n]{1,200}?) ?[」»』])"""
)
# A value stops where the next setting of a connection string or URL starts.
_BARE = re.compile(rf"(?:(?![;&,][A-Za-z_ ]{{2,24}}=){_TOKEN}){{1,{_LONGEST_JUDGED}}}")
_REST_OF_TOKEN = re.compile(f"{_TOKEN}+")
_NUMBER = re.compile(r"[#*]?\d{1,12}(?:[ -]\d{1,6}){0,7}[#*]?(?![A-Za-z0-9%]|[.,:/-]\w)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_QUANTITY = re.compile(rf" ?(?:{UNITS})(?![a-z])")
_CLAUSE = re.compile(r"[^\n,;(]{1,200}?(?=[\n,;(]|[.!?](?: |$)| - |$)")
_PAIR = re.compile(r"[\w.@\\\x01-]{2,64}(?: / |/|:)(?=\S)")
_CANDIDATE = re.compile(r"(?<![!#-&(-+\--:<>-_a-~])[!#-&(-+\--:<>-_a-~ß]{4,}+(?:={1,2}(?![!-~]))?")
_PRODUCT = re.compile(r"[A-Za-z]+\d{1,3}")  # Safari17
_NUMBERS_SOMETHING = re.compile(
    r"\b(?:room|port|unit|flat|suite|ticket|issue|pr|order|model|version|build|rfc|iso|error|line|number"
    r"|no\.) #?$"
)
_YEAR = re.compile(r"(?:19[5-9]|20[0-3])\d")
_SENTENCE_END = re.compile(r"[.?。](?: |$)|\n\n")
_LINKED = re.compile(
    rf"(?:[:=はは는은]|\b(?:it's|{LINKS}|now|with|use|using|enter|type|try|con|mit|avec|or|and"
    rf"|then)) ?[\"'`]?$"
)
_INFLECTED = re.compile(
    r"[a-z-]+(?:ed|ing|ly|[ai]ble|ive|less|ful|ous|ional|ado|ada|ido|ida|iert|lich|ee)|ge[a-z]+(?:t|en)"
)


def find_passwords(view: Normalised, cues: Mapping[Cue, Sequence[Span]]) -> Iterator[tuple[str, Span, float]]:
    """(detector, span, confidence) of each value that the cue words point to."""
    answered: list[Span] = []
    open_cues: dict[Cue, list[Span]] = {}
    for (start, end), kind in _in_order(cues):
        if answered and answered[-1][0] <= start < answered[-1][1]:
            continue  # the word is part of a value
        value = _assigned(view, kind, end)
        if value is None:
            open_cues.setdefault(kind, []).append((start, end))
            continue
        if value[1] - value[0] >= _LONGEST_JUDGED - 2 and (
            rest := _REST_OF_TOKEN.match(view.cased, value[1])
        ):
            value = _trimmed(view.cased, value[0], rest.end())
        answered.append(value)
        if MASK not in view.cased[slice(*value)]:
            yield kind.value, value, 0.9
    if answered or open_cues:
        yield from _nearby(view, open_cues, sorted(answered, key=lambda span: span[1]))


def _in_order(cues: Mapping[Cue, Sequence[Span]]) -> list[tuple[Span, Cue]]:
    """By their ends, and at one end the most specific kind first."""
    harmless = {end for _, end in cues.get(Cue.HARMLESS, ())}
    found = [(span, kind) for kind in _FINDERS for span in cues.get(kind, ())]
    # "Code" is a door code only beside a door.
    locks = cues.get(Cue.LOCK, ())
    found += [(span, Cue.CODE) for span in cues.get(Cue.ANY_CODE, ()) if near(locks, *span, 30, 40)]
    return sorted((cue for cue in found if cue[0][1] not in harmless), key=lambda cue: cue[0][1])


def _assigned(view: Normalised, kind: Cue, cue_end: int) -> Span | None:
    """The value that the cue is said to be."""
    for link in (_DIRECT, _QUALIFIED, _ADJACENT):
        match = link.match(view.lower, cue_end)
        if match and (value := _value_at(view, kind, match.end(), "" if link is _ADJACENT else match[0])):
            return value
    return None


def _value_at(view: Normalised, kind: Cue, start: int, link: str) -> Span | None:
    """`link` is what joins the cue to this place, such as ` is ` or `=`; empty if there is only a space."""
    text = view.cased
    user = _PAIR.match(text, start) if kind is Cue.LOGIN and link else None
    if user and not text.startswith("//", user.end()):
        return _value_at(view, Cue.PASSWORD if " / " in user[0] else Cue.KEY, user.end(), ":")
    if quoted := _QUOTED.match(text, start):
        span = quoted.span(quoted.lastindex or 0)
    elif bare := _BARE.match(text, start):
        span = _trimmed(text, *bare.span())
    else:
        return None
    token = text[slice(*span)]
    if token.startswith(MASK):
        return span
    if not token or shapes.is_placeholder(token) or shapes.is_reference(token):
        # "The password is password" gives one away; `password=password` is a line of code.
        said = kind is Cue.PASSWORD and link == " is " and token.lower() in ("password", "secret")
        return span if said and _ends_clause(text, span[1]) else None
    number = _NUMBER.match(text, span[0])
    if number and not (quoted and number.end() < span[1]):
        least = 3 if kind is Cue.CODE and link else _FEWEST_DIGITS.get(kind)
        return number.span() if least and _is_code(view, number, least) else None
    if kind not in (Cue.PASSWORD, Cue.PHRASE):
        return span if _fits(kind, token, link, _ends_clause(text, span[1])) else None
    if kind is Cue.PHRASE and link and not quoted and (phrase := _words(view, start, whole_clause=True)):
        return phrase
    literal = (quoted and (link or text[start] != "`")) or (_is_setting(link) and "_" not in token)
    if shapes.is_mixed(token) or (literal and len(token) >= 3):
        return span
    return _words(view, span[0], whole_clause=False) if link else None


def _fits(kind: Cue, token: str, link: str, ends_clause: bool) -> bool:
    """Whether a token is a value for a cue that is weaker than "password"."""
    if not link:
        return (
            shapes.is_random(token) if kind is Cue.KEY else kind is Cue.CODE and shapes.is_passwordlike(token)
        )
    if kind is Cue.ANY_KEY:
        return shapes.is_random(token)
    if kind is Cue.CODE:
        return shapes.is_mixed(token) or (
            len(token) >= 4 and token.isalnum() and len(shapes.digits(token)) >= 2
        )
    if len(token) >= 8 and shapes.is_mixed(token):
        return kind is Cue.KEY or ends_clause
    if kind is Cue.LOGIN or not token.replace("-", "").isalpha():
        return False
    # Letters alone must be longer than a word that could describe a key.
    long = len(token) >= (12 if _is_setting(link) else 15) and token.count("-") != 1
    return long and ends_clause and not _INFLECTED.fullmatch(token)


def _is_setting(link: str) -> bool:
    return link.strip("\"' ") == "="


def _is_code(view: Normalised, number: re.Match[str], fewest_digits: int) -> bool:
    if _QUANTITY.match(view.lower, number.end()) or _ISO_DATE.fullmatch(number[0]):
        return False
    return len(shapes.digits(number[0])) >= fewest_digits


def _words(view: Normalised, start: int, *, whole_clause: bool) -> Span | None:
    """A secret made of plain words, unless they read as a remark: "the password is too short"."""
    clause = _CLAUSE.match(view.lower, start)
    if not clause:
        return None
    words = list(takewhile(lambda word: word[0] not in FUNCTION_WORDS, re.finditer(r"\S+", clause[0])))
    first = words[0][0] if words else ""
    if len(first) < 3 or not first.isascii() or first in PREDICATES:
        return None
    goes_on = words[-1].end() < len(clause[0].rstrip())
    if _INFLECTED.fullmatch(first) and len(first) < 16 and (goes_on or len(words) < 4):
        return None
    if goes_on and len(words) == 2 and not whole_clause and clause[0].replace(" ", "").isalpha():
        return None
    end = clause.end() if whole_clause and len(words) > 1 else start + words[-1].end()
    return _trimmed(view.cased, start, end)


def _ends_clause(text: str, end: int) -> bool:
    return not re.match(r" (?!and|for|now|if|but|until)[a-z]", text[end : end + 8])


def _trimmed(text: str, start: int, end: int) -> Span:
    """Less the punctuation around it. A final `!` or `#` is kept, since passwords often end so."""
    token = text[start:end]
    if token[:2] == "**" == token.rstrip(".,")[-2:]:
        return _trimmed(text, start + 2, start + len(token.rstrip(".,*")))
    closers = "".join(
        close for opener, close in ("()", "[]", "{}") if opener not in token[1:] and token[:1] != opener
    )
    end = start + len(token.rstrip(".,;:?\"'` " + closers))
    return min(start + len(token) - len(token.lstrip("\"'`")), end), end


def _nearby(
    view: Normalised, open_cues: Mapping[Cue, Sequence[Span]], answered: Sequence[Span]
) -> Iterator[tuple[str, Span, float]]:
    """Tokens that look like secrets, near a cue that has no value yet or near another secret."""
    text = view.cased
    stops = [match.span() for match in _SENTENCE_END.finditer(text)]
    for start, end in _candidates(text):
        before, after = _room(stops, start, end)
        linked = bool(_LINKED.search(view.lower, max(start - 14, 0), start))
        kinds = {kind for kind, spans in open_cues.items() if near(spans, start, end, before, min(after, 60))}
        if linked and before < 20:  # "The password changed. It is now X."
            earlier = open_cues.keys() & {Cue.PASSWORD, Cue.CODE}
            kinds |= {kind for kind in earlier if near(open_cues[kind], start, start, 80, 0)}
        beside_secret = near(answered, start, end, before, after)
        if not (kinds or beside_secret):
            continue
        linked = linked or (beside_secret and text.endswith(", ", 0, start))
        token = text[start:end]
        if number := _NUMBER.match(text, start):
            wanted = Cue.CODE in kinds or (linked and (beside_secret or Cue.PASSWORD in kinds))
            named = _NUMBERS_SOMETHING.search(view.lower, max(start - 10, 0), start)
            if wanted and not (named or _YEAR.fullmatch(token)) and _is_code(view, number, 4):
                yield Cue.CODE.value, number.span(), 0.7
        elif _is_secret(token, kinds, linked) or (beside_secret and _is_companion(token, linked)):
            yield (Cue.KEY if Cue.KEY in kinds else Cue.PASSWORD).value, (start, end), 0.75


def _candidates(text: str) -> Iterator[Span]:
    """The tokens that are more than plain words."""
    for match in _CANDIDATE.finditer(text):
        if not match[0].isalpha():
            start, end = _trimmed(text, match.start() + match[0].startswith("("), match.end())
            if text.startswith("=", end):  # the name of a setting is no part of a value
                end = max(start, text.rfind("&", start, end))
            if start < end and not text[start:end].isalpha():
                yield start, end


def _is_secret(token: str, kinds: set[Cue], linked: bool) -> bool:
    if not kinds:
        return False
    if shapes.is_chain(token):
        return linked and not kinds.isdisjoint((Cue.PASSWORD, Cue.PHRASE, Cue.KEY))
    if shapes.is_identifier(token):
        return linked and Cue.KEY in kinds and len(token) >= 16 and len(token) not in (36, 40)
    if shapes.is_random(token):
        return kinds != {Cue.ANY_KEY}
    if kinds & {Cue.PASSWORD, Cue.PHRASE}:
        return shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token))
    if Cue.CODE in kinds and linked and token.isupper():
        return shapes.is_mixed(token)
    return (
        kinds != {Cue.ANY_KEY}
        and (linked or (Cue.LOGIN in kinds and not _PRODUCT.fullmatch(token)))
        and shapes.is_passwordlike(token)
    )


def _is_companion(token: str, linked: bool) -> bool:
    """Whether it could be a second secret in a sentence that holds one: an old password, or the next code."""
    return shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token))


def _room(stops: Sequence[Span], start: int, end: int) -> tuple[int, int]:
    """How far the token's sentence runs before and after it, up to the reach of a cue."""
    index = bisect_left(stops, (start, start))
    before = start - stops[index - 1][1] if index else start
    after = stops[index][0] - end if index < len(stops) else _REACH
    return min(before, _REACH), min(after, _REACH)
