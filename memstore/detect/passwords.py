"""Passwords, keys and door codes that have no format, found by the words around them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from memstore.detect import shapes
from memstore.detect.keywords import near
from memstore.detect.normalise import MASK, Normalised, Span
from memstore.detect.patterns.secret_words import FILLERS, FUNCTION_WORDS, LINKS, PREDICATES, UNITS, Cue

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
_ADJACENT = re.compile(r"[ \t,]{0,3}\(?")
_QUOTED = re.compile(
    r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'(?!\w)|`([^`\n]{1,200})`|[「«『] ?([^」»』\n]{1,200}?) ?[」»』])"""
)
# A value stops where the next setting of a connection string or URL starts.
_BARE = re.compile(rf"(?:(?![;&,][A-Za-z_ ]{{2,24}}=){_TOKEN}){{1,4096}}")
_NUMBER = re.compile(r"[#*]?\d{1,12}(?:[ -]\d{1,6}){0,7}[#*]?(?![A-Za-z0-9%]|[.,:/-]\w)")
_QUANTITY = re.compile(rf" ?(?:{UNITS})(?![a-z])")
_CLAUSE = re.compile(r"[^\n,;(]{1,200}?(?=[\n,;(]|[.!?](?: |$)| - |$)")
_PAIR = re.compile(r"[\w.@\\\x01-]{2,64}(?: / |/|:)(?=\S)")
_CANDIDATE = re.compile(r"(?<![!#-&(-+\--:<>-_a-~])[!#-&(-+\--:<>-_a-~ß]{4,}+={0,2}")
_SENTENCE_END = re.compile(r"[.?。](?: |$)|\n\n")
_LINKED = re.compile(
    rf"(?:[:=はは는은]|\b(?:it's|{LINKS}|with|use|using|enter|type|try|con|mit|avec|or|and|then)) ?[\"'`]?$"
)
_INFLECTED = re.compile(
    r"[a-z-]+(?:ed|ing|ly|[ai]ble|ive|less|ful|ous|ional|ado|ada|ido|ida|iert|lich|ee)|ge[a-z]+(?:t|en)"
)

_REACH = 100
_MOST_DIGITS = 48


def find_passwords(view: Normalised, cues: Mapping[Cue, Sequence[Span]]) -> Iterator[tuple[str, Span, float]]:
    """(detector, span, confidence) of each value that the cue words point to."""
    harmless = {end for _, end in cues.get(Cue.HARMLESS, ())}
    answered: list[Span] = []
    open_cues: dict[Cue, list[Span]] = {}
    for cue in cues.keys() - {Cue.HARMLESS, Cue.LOCK}:
        for start, end in cues[cue]:
            kind = _kind(cue, cues, start, end)
            if kind is None or end in harmless:
                continue
            value = _assigned(view, kind, end)
            if value is None:
                open_cues.setdefault(kind, []).append((start, end))
                continue
            answered.append(value)
            if MASK not in view.cased[slice(*value)]:
                yield kind.value, value, 0.9
    if answered or open_cues:
        for spans in (answered, *open_cues.values()):
            spans.sort(key=lambda span: span[1])
        yield from _nearby(view, open_cues, answered)


def _kind(cue: Cue, cues: Mapping[Cue, Sequence[Span]], start: int, end: int) -> Cue | None:
    if cue is Cue.ANY_CODE:  # "code" is a door code only beside a door
        return Cue.CODE if near(cues.get(Cue.LOCK, ()), start, end, 30, 40) else None
    return cue


def _assigned(view: Normalised, kind: Cue, cue_end: int) -> Span | None:
    """The value that the cue is said to be."""
    for link in (_DIRECT, _QUALIFIED, _ADJACENT):
        if (match := link.match(view.lower, cue_end)) and match.end() > cue_end - (
            view.lower[cue_end - 1] > "~"
        ):
            value = _value_at(view, kind, match.end(), None if link is _ADJACENT else match[0])
            if value:
                return value
    return None


def _value_at(view: Normalised, kind: Cue, start: int, link: str | None) -> Span | None:
    text = view.cased
    if (
        kind is Cue.LOGIN
        and link
        and (user := _PAIR.match(text, start))
        and "://" not in text[start : user.end() + 2]
    ):
        return _value_at(view, Cue.PASSWORD if " / " in user[0] else Cue.KEY, user.end(), ":")
    quoted = _QUOTED.match(text, start)
    bare = _BARE.match(text, start)
    if quoted:
        span = quoted.span(quoted.lastindex or 0)
    elif bare:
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
    if number := _NUMBER.match(text, span[0]):
        if not (quoted and number.end() < span[1]):
            return number.span() if _is_code(view, kind, number, link) else None
    if kind is Cue.ANY_KEY:
        return span if link and shapes.is_random(token) else None
    if kind is Cue.LOGIN:
        return (
            span
            if link and len(token) >= 8 and shapes.is_mixed(token) and _ends_clause(text, span[1])
            else None
        )
    if kind is Cue.PHRASE and link and not quoted:
        return _words(view, span[0], whole_clause=True) or (span if shapes.is_mixed(token) else None)
    if shapes.is_mixed(token) or shapes.is_random(token):
        enough = kind is not Cue.KEY or (len(token) >= 8 if link else shapes.is_random(token))
        return span if enough else None
    setting = link is not None and link.strip("\"' ") == "="
    if kind is Cue.KEY:
        return (
            span
            if (setting and len(token) >= 12 and token.count("_") == 0) or _is_chain(token, link)
            else None
        )
    if kind is Cue.CODE:
        return (
            span if link and len(token) >= 4 and len(shapes.digits(token)) >= 2 and token.isalnum() else None
        )
    if (quoted and (link or text[start] != "`")) or (setting and "_" not in token):
        return span if len(token) >= 3 else None
    return _words(view, span[0], whole_clause=False) if link else None


def _is_chain(token: str, link: str | None) -> bool:
    return bool(link) and len(token) >= 16 and token.count("-") >= 3 and " " not in token


def _is_code(view: Normalised, kind: Cue, number: re.Match[str], link: str | None) -> bool:
    count = len(shapes.digits(number[0]))
    if _QUANTITY.match(view.lower, number.end()) or re.fullmatch(r"\d{4}-\d\d-\d\d", number[0]):
        return False
    least = {Cue.CODE: 3 if link else 4, Cue.PASSWORD: 4, Cue.PHRASE: 4, Cue.KEY: 8}.get(
        kind, _MOST_DIGITS + 1
    )
    return least <= count <= _MOST_DIGITS


def _words(view: Normalised, start: int, *, whole_clause: bool) -> Span | None:
    """A secret made of plain words, unless they read as a remark: "the password is too short"."""
    clause = _CLAUSE.match(view.lower, start)
    if not clause:
        return None
    words = []
    for word in re.finditer(r"\S+", clause[0]):
        if word[0] in FUNCTION_WORDS:
            break
        words.append(word)
    if not words or not words[0][0].isascii() or len(words[0][0]) < 3:
        return None
    first = words[0][0]
    stopped = words[-1].end() < len(clause[0].rstrip())
    remark = first in PREDICATES or (
        _INFLECTED.fullmatch(first) and len(first) < 16 and (stopped or len(words) < 4)
    )
    if remark or (len(words) == 2 and not whole_clause and clause[0].replace(" ", "").isalpha() and stopped):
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
    for match in _CANDIDATE.finditer(text):
        if match[0].isalpha():
            continue
        start, end = _trimmed(text, match.start() + match[0].startswith("("), match.end())
        token = text[start:end]
        if token.isalpha() or not token:
            continue
        before, after = _room(stops, start, end)
        linked = bool(_LINKED.search(view.lower, max(start - 14, 0), start))
        kinds = {kind for kind, spans in open_cues.items() if near(spans, start, end, before, min(after, 60))}
        if linked and before < 20:  # "The password changed. It is now X."
            kinds |= {
                kind
                for kind in (Cue.PASSWORD, Cue.CODE)
                if near(open_cues.get(kind, ()), start, start, 80, 0)
            }
        beside_secret = near(answered, start, end, before, after)
        if not (kinds or beside_secret):
            continue
        linked = linked or (beside_secret and text.endswith(", ", 0, start))
        number = _NUMBER.match(text, start)
        if number:
            year = re.fullmatch(r"(?:19[5-9]|20[0-3])\d", token)
            wanted = Cue.CODE in kinds or (linked and (beside_secret or Cue.PASSWORD in kinds))
            if wanted and not year and _is_code(view, Cue.CODE, number, None) and not _numbered(view, start):
                yield Cue.CODE.value, number.span(), 0.7
        elif _is_secret(token, kinds, linked) or (beside_secret and _is_companion(token, linked)):
            yield Cue.PASSWORD.value if Cue.KEY not in kinds else Cue.KEY.value, (start, end), 0.75


def _is_secret(token: str, kinds: set[Cue], linked: bool) -> bool:
    if not kinds:
        return False
    if shapes.is_identifier(token):
        return linked and Cue.KEY in kinds and len(token) >= 16 and len(token) not in (36, 40)
    if shapes.is_random(token):
        return kinds != {Cue.ANY_KEY}
    if kinds & {Cue.PASSWORD, Cue.PHRASE}:
        return shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token))
    if Cue.CODE in kinds and linked and token.isupper():
        return shapes.is_mixed(token)
    return kinds != {Cue.ANY_KEY} and (linked or Cue.LOGIN in kinds) and shapes.is_passwordlike(token)


def _is_companion(token: str, linked: bool) -> bool:
    """Whether it could be a second secret in a sentence that holds one: an old password, or the next code."""
    return shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token))


def _numbered(view: Normalised, start: int) -> bool:
    """Whether the number names something else: "room 1204", "port 5432"."""
    named = r"\b(?:room|port|unit|flat|suite|ticket|issue|pr|order|model|version|build|rfc|iso|error|line|number|no\.) #?$"
    return bool(re.search(named, view.lower[max(start - 10, 0) : start]))


def _room(stops: Sequence[Span], start: int, end: int) -> tuple[int, int]:
    """How far the token's sentence runs before and after it, up to the reach of a cue."""
    index = bisect_left(stops, (start, start))
    before = start - stops[index - 1][1] if index else start
    after = stops[index][0] - end if index < len(stops) else _REACH
    return min(before, _REACH), min(after, _REACH)
