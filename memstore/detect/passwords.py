"""Passwords, keys and door codes that have no format, found by the words around them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import takewhile

from memstore.detect import shapes
from memstore.detect.keywords import Cue, either, is_common_word, near, word_set
from memstore.detect.markup import CLOSERS, OPENERS, QUOTED
from memstore.detect.shapes import NUMBER, REACH, SYNTAX, YEAR, is_code, trimmed
from memstore.values.normalise import MASK, Normalised, Span


class Link(Enum):
    """What joins a cue to the place where its value could be."""

    SETTING = auto()  # password=X
    LABEL = auto()  # password: X
    VERB = auto()  # the password is X
    LOOSE = auto()  # password X


_LONGEST_JUDGED = 160  # a longer token is judged by its start
_FINDERS = (Cue.PHRASE, Cue.PASSWORD, Cue.CODE, Cue.KEY, Cue.TOKEN, Cue.LOGIN, Cue.ANY_KEY)
_FEWEST_DIGITS = {Cue.CODE: 4, Cue.PASSWORD: 4, Cue.PHRASE: 4, Cue.KEY: 6, Cue.TOKEN: 8}

# Scripts that put no space after a value end it.
_UNSPACED = r"\u0e00-\u0e7f\u1100-\u11ff\u2e80-\ud7af"
_TOKEN = rf"[^\s{_UNSPACED}«»،؛।→]"
# A list, an object or a YAML block around the value.
_CONTAINER = r"""(?: ?\[(?=["'])| ?\{\s{0,12}"value":| [|>]-?(?=\n))?"""
_VERB = r"(?:(?:is|was|has been|got) (?:now |still )?)?(?:set|changed|reset|updated|rotated) to|" + either(
    "links"
)
_LINK = (
    rf"(?:{CLOSERS}(?:: ?[\w?]{{2,12}}(?= = ))?[ \t]{{0,24}}(?P<sign>=>|:=|->|:(?!:|//)|=(?!=)|→){OPENERS}"
    rf"|{CLOSERS} ?(?:[はがをも는은가를을是]|(?:改|设置?)?[为為成]) ?[、:]?"
    rf"|(?: -(?= )|,? (?:{_VERB})(?!\w):?|'s))"
    rf"{_CONTAINER}"
    rf"(?P<gap>\s{{0,12}})(?:{either('fillers')},? ){{0,3}}"
)
# "password: X", "password is now X"
_DIRECT = re.compile(rf"(?: \([^()\n]{{1,30}}\)|_?\d)?{_LINK}")
# "password for the guest wifi is X"
_QUALIFIED = re.compile(
    rf"(?: {either('qualifiers')}\b|(?<=[\u0600-\u06ff]) )(?:[^\n.;:=,\x01]|\.(?! )){{1,60}}?(?!'s){_LINK}"
)
# "password X", `setPassword("X")`, `define("PASSWORD", "X")`
_ADJACENT = re.compile(
    rf"(?P<call>(?:[\"'], ?|\()(?=[\"']))| (?:with|as|using) (?=[\w.@-]{{2,64}}/)"
    rf"|(?: d[aeio] [^\n.;:=,]{{1,60}}? e |\*{{0,2}}[ \t,]{{1,3}})"
    rf"(?:{either('weak_links')} )?|(?<=[{_UNSPACED}])(?![:=])"
)
_QUOTED = re.compile(rf"(?:[bru@](?=[\"']))?{QUOTED}")
# A value stops where the next setting of a connection string or URL starts, or a tag, or an escaped line.
_BARE = re.compile(
    rf"(?:(?:(?<=:)|(?<=: ))[{_UNSPACED}]{{1,8}}(?=[!-~]{{4}}))?"
    rf"(?:(?![;&,][A-Za-z_ ]{{2,24}}\d?=|</|<br|&lt;|\\n|\\*\"[,}}\]]){_TOKEN}){{1,{_LONGEST_JUDGED}}}"
)
_REST_OF_TOKEN = re.compile(f"{_TOKEN}+")
_REST_OF_LINE = re.compile(r"[\"'`*.]{0,3}[ \t\r]{0,8}(?:\n|$)")
_CLAUSE = re.compile(r"[^\n,;(<]{1,200}?(?=[\n,;(<]|[.!?](?: |$)| - |$)")
_GOES_ON = re.compile(r" (?!(?:and|for|now|if|but|until|on|at)\b)[a-z]")
_PAIR = re.compile(r"[\w.@\\\x01-]{2,64}(?: / |/|:)(?=[^\s/:]{1,160}+(?!\S))")
_USER = re.compile(
    r"\b(?:user(?:name)?|login|as|account):? \S{2,64}(?: and| with|,)?(?: the)? $|\bmi(?:nh)?a $"
)
_DECLARED = re.compile(r"(?:\b(?:va[lr]|let|const|final|string|auto) |\b(?:self|this)\.)\w{0,32}$")
_INDENTED = re.compile(r"(?:^|\n)(?:\t| {4})[^\n=]* = $")
_CHANGED = re.compile(r"\b(?:(?:re)?set|chang|updat|switch)[^\n.]*$")
_ARGUMENT = re.compile(r"[,;][ \t]*(?:\n|$)|\)|, \w+=| [=|?+]| (?:or|if) ")
_NUMBERED_WORD = re.compile(r"[A-Za-z]{4,}\d")

# "The password is no longer X, it is now Y", "changed the password from X to Y".
_FORMER = re.compile(
    rf"(?: {either('qualifiers')} [^\n.;:=,]{{1,40}}?)?"
    r" (?:(?P<old>is no longer|isn't|is not|used to be|(?:(?:was |has been )?\w+ed |reset )?from"
    r"|\w+ed:? was) "
    r"|(?:was |has been |got )?(?:changed|reset|rotated|updated|expired))"
)
_NOW = (
    r"(?:it is|it's|is) now|now it(?:'s| is)|(?:the )?new(?: one)?(?: is|:)"
    r"|(?:\w{1,8} )?(?:changed|reset|set) it to|use(?= \S{1,64} instead)"
)
_AFTER_VALUE = r"[\"'`*]{0,2}(?: any ?more| before)?(?:[,;.]| -)? (?:but |and )?"
_SUCCESSOR = re.compile(rf"{_AFTER_VALUE}(?:{_NOW}|instead of|previously|formerly|->|=>|→) ")
_AFTER_FORMER = re.compile(rf"{_AFTER_VALUE}(?:{_NOW}|it's|it is|now|but|to|with) ")
_IS_NOW = re.compile(rf"\b(?:{_NOW}) ")
_DIGIT_WORD = either("number_words")
_SPOKEN = re.compile(rf"{_DIGIT_WORD}(?:(?:,? |-){_DIGIT_WORD}\b){{2,15}}(?! digit| char)")
_OWNER = re.compile(rf"\b{either('password_owners')} $")
_NOUN = re.compile(r"(?:tion|sion|ity|ment|ness|[ae]nce|ery|er|or)s?$")
_ENDS_NOTE = re.compile(r"[.,;]?(?:$|\n)|[.,;] | [(-]")
_OTHER_PASS = re.compile(rf"\b{either('before_other_passes')}[ _-]$")
_TEST_NAME = re.compile(
    r" ?(?:\S*[Tt]ests?[_/.A-Z]|\S*[._](?:test|spec)\b|[a-z]+(?:_[a-z0-9]+){2}|\S*-v\d\b)"
)
_VERDICT = re.compile(r"\b(?:fail(?:ed|ures?)?|skip(?:ped)?)[:=]")

# For tokens that no cue points to.
_KEYS = frozenset({Cue.KEY, Cue.TOKEN})
_CANDIDATE = re.compile(r"(?<![!#-&(-+\--:<>-_a-~])[!#-&(-+\--:<>-_a-~ß]{4,}+(?:={1,2}(?![!-~]))?")
_LONG_NAME = re.compile(r"[\w.(]{16,}|[Tt]est[_A-Z]\w+")  # OAuth2BearerCredential, TestLogin2FA
_SEGMENTED = re.compile(r"(?:[^-:/]{1,16}[-:/]){3}|\d\d-[A-Za-z]{3}-\d")  # a host, a part or a date
_PRODUCT = re.compile(r"[A-Za-z]+\d{1,3}")  # Safari17
_WORD_AND_NUMBER = re.compile(r"[a-z]{5,}\d{3,4}")
_NAMES_SOMETHING = re.compile(
    r"(?:\b(?:room|port|unit|flat|suite|ticket|issue|pr|order|model|version|build|rfc|iso|error|line|number"
    r"|no\.|for|on|into|see|about|under|host|server|branch|commit"
    r"|(?:in|login|on) as)|id|user|name|zip)\W{1,4}$"
)
_SENTENCE_END = re.compile(r"[.?](?: |$)|[。\n]|\Z")
_LEADS = re.compile(r"(?<!_)(?:[^\n.]{1,60}\?|[\w ]{1,40}[:*]{0,3}\r?\n(?! +\w))")
_LINKED = re.compile(
    rf"(?:[:=はは는은是]|\b(?:it's|{_VERB}|now|with|use|using|enter|type|try|con|mit|avec|or|and"
    rf"|then)) ?[\"'`]?$"
)


def find_passwords(view: Normalised, cues: Mapping[Cue, Sequence[Span]]) -> Iterator[tuple[str, Span, float]]:
    """(detector, span, confidence) of each value that the cue words point to."""
    answered: list[Span] = []
    open_cues: dict[Cue, list[Span]] = {}
    for cue, kind in _in_order(view, cues):
        if answered and cue[0] < answered[-1][1]:
            continue  # the word is part of a value, or a shorter cue for it
        values = _values(view, kind, cue)
        if not (values or view.lower.startswith("=", cue[1])):  # a setting has had one, if only a stand-in
            open_cues.setdefault(kind, []).append(cue)
        for start, end in values:
            rest = end - start >= _LONGEST_JUDGED - 2 and _REST_OF_TOKEN.match(view.cased, end)
            answered.append(value := trimmed(view.cased, start, rest.end()) if rest else (start, end))
            if MASK not in view.cased[slice(*value)]:
                yield (Cue.KEY if kind is Cue.TOKEN else kind).value, value, 0.9
    if answered or open_cues:
        yield from _nearby(view, open_cues, answered)


def _in_order(view: Normalised, cues: Mapping[Cue, Sequence[Span]]) -> list[tuple[Span, Cue]]:
    """By their ends, and at one end the most specific kind first."""
    harmless = {end for _, end in cues.get(Cue.HARMLESS, ())}
    harmless |= {end for start, end in cues.get(Cue.PASSWORD, ()) if _is_other_pass(view, start, end)}
    found = [(span, kind) for kind in _FINDERS for span in cues.get(kind, ())]
    # "Code" is a door code only beside a door.
    locks = cues.get(Cue.LOCK, ())
    found += [(span, Cue.CODE) for span in cues.get(Cue.ANY_CODE, ()) if near(locks, *span, 30, 40)]
    # `TOKEN=` is an environment variable, and a token beside an API key is no word of a parser's.
    keys = cues.get(Cue.KEY, ())
    found += [
        ((start, end), Cue.KEY)
        for start, end in cues.get(Cue.TOKEN, ())
        if view.cased[start : end + 1] in ("TOKEN=", "SECRET=") or near(keys, start, end, 60, 60)
    ]
    return sorted((cue for cue in found if cue[0][1] not in harmless), key=lambda cue: cue[0][1])


def _is_other_pass(view: Normalised, start: int, end: int) -> bool:
    """Whether "pass" is a ticket, a step or the result of a test."""
    return view.lower[start:end] in ("pass:", "pass=", "pass is") and bool(
        _OTHER_PASS.search(view.lower, max(start - 12, 0), start)
        or _TEST_NAME.match(view.cased[end : end + 80])
        or _VERDICT.search(view.lower, max(start - 40, 0), end + 40)
    )


def _values(view: Normalised, kind: Cue, cue: Span) -> list[Span]:
    """The cue's value or, where a change is told, the values before and after it."""
    text = view.lower

    def after(link: re.Match[str] | None) -> Span | None:
        return _value_at(view, kind, cue, link.end(), Link.VERB) if link else None

    former = _FORMER.match(text, cue[1])
    if former and (former["old"] != "from" or _CHANGED.search(text, max(cue[0] - 40, 0), cue[0])):
        old = after(former) if former["old"] else None
        link = _AFTER_FORMER.match(text, old[1]) if old else _IS_NOW.search(text, cue[1], former.end() + 60)
        if new := after(link):
            return [old, new] if old else [new]
    if not (value := _assigned(view, kind, cue)):
        return []
    replaced = "replac" in text[max(cue[0] - 40, 0) : cue[0]]
    other = after((_AFTER_FORMER if replaced else _SUCCESSOR).match(text, value[1]))
    return [value, other] if other else [value]


def _assigned(view: Normalised, kind: Cue, cue: Span) -> Span | None:
    """The value that the cue is said to be."""
    for regex in (_DIRECT, _QUALIFIED):
        if not (match := regex.match(view.lower, cue[1])):
            continue
        link = Link.SETTING if "=" in (match["sign"] or "") else Link.LABEL if match["sign"] else Link.VERB
        if "\n" in match["gap"]:  # the next line is more often another key, or a command, than the value
            value = _value_at(view, kind, cue, match.end(), Link.LOOSE)
            token = view.cased[slice(*value)] if value and _REST_OF_LINE.match(view.cased, value[1]) else ""
            if shapes.digits(token) and " " not in token:
                return value
        elif value := _value_at(view, kind, cue, match.end(), link):
            return value
    match = _ADJACENT.match(view.lower, cue[1])
    value = _value_at(view, kind, cue, match.end(), Link.LOOSE) if match else None
    if match and match["call"] and value:
        token = view.cased[slice(*value)]
        return value if " " not in token and (shapes.is_password(token) or token.isdigit()) else None
    return value


def _value_at(view: Normalised, kind: Cue, cue: Span, start: int, link: Link) -> Span | None:
    text = view.cased
    names_both = view.lower.endswith(("user/", "username/", "login/"), 0, cue[0])
    user = _PAIR.match(text, start) if kind is Cue.LOGIN or names_both else None
    if user and (link is not Link.LOOSE or user[0].endswith("/")):
        surely = names_both or " / " in user[0]
        return _value_at(view, Cue.PASSWORD if surely else Cue.TOKEN, cue, user.end(), Link.LABEL)
    if kind in (Cue.CODE, Cue.PASSWORD) and (spoken := _SPOKEN.match(view.lower, start)):
        return spoken.span() if _ends_clause(text, spoken.end()) or link is not Link.LOOSE else None
    if quoted := _QUOTED.match(text, start):
        span = quoted.span(quoted.lastindex or 0)
    elif bare := _BARE.match(text, start):
        if bare[0].endswith(",") and shapes.is_reference(bare[0]):  # a call with more arguments
            return None
        span = trimmed(text, *bare.span())
    else:
        return None
    token = text[slice(*span)]
    if token.startswith(MASK):
        return span
    if token.startswith("}}"):  # the end of a template that the cue is in
        return None
    ends_clause = _ends_clause(text, span[1])
    if not token or shapes.is_placeholder(token) or shapes.is_reference(token) or shapes.is_message(token):
        # "The password is password" gives one away; `password=password` is a line of code.
        said = kind is Cue.PASSWORD and link is Link.VERB and token.lower() in ("password", "secret")
        return span if said and view.lower.endswith(" is ", 0, start) and ends_clause else None
    number = NUMBER.match(text, span[0])
    if number and (number.end() >= span[1] or not (quoted or shapes.is_mixed(token))):
        if link is Link.LOOSE and YEAR.fullmatch(token) and not ends_clause:
            return None
        least = 3 if kind is Cue.CODE and link is not Link.LOOSE else _FEWEST_DIGITS.get(kind)
        return number.span() if least and is_code(view, number, least) else None
    # Backticks mark a name or a command as often as a value.
    literal = bool(quoted) and text[start] != "`"
    if quoted and not literal and " " in token and kind is not Cue.PHRASE:
        return None
    if not literal and link in (Link.SETTING, Link.LABEL) and _is_variable(view, cue, span, link):
        return None
    if kind in (Cue.PASSWORD, Cue.PHRASE):
        literal = literal or bool(quoted and link is not Link.LOOSE)
        return _password(view, kind, cue, span, link, quoted=literal)
    return span if _fits(kind, token, link, ends_clause, quoted=literal) else None


def _is_variable(view: Normalised, cue: Span, span: Span, link: Link) -> bool:
    """Whether an unquoted word after `=` or `:` is code, where a value would be in quotes."""
    token = view.cased[slice(*span)]
    if not token.isidentifier():
        return False
    if _DECLARED.search(view.lower, max(cue[0] - 40, 0), cue[0]):
        return not shapes.is_random(token)
    if any(map(str.isdigit, token)):
        return False
    if shapes.names_secret(token) and (token[0].islower() or "_" in token):
        return True
    words = shapes.is_name(token) or is_common_word(token)
    in_call = link is Link.SETTING and view.cased.startswith(",", span[1])
    in_block = _INDENTED.search(view.cased[max(span[0] - 80, 0) : span[0]])
    return words and bool(in_call or in_block or "_" in token or _ARGUMENT.match(view.cased, span[1]))


def _password(view: Normalised, kind: Cue, cue: Span, span: Span, link: Link, *, quoted: bool) -> Span | None:
    """Anything at all, unless it reads as a remark."""
    token = view.cased[slice(*span)]
    may_be_words = kind is Cue.PHRASE and link is not Link.LOOSE and not quoted
    if may_be_words and (phrase := _words(view, span[0], kind)):
        return phrase
    if quoted and link is Link.LOOSE and (is_common_word(token) or shapes.is_name(token)):
        in_sql = view.cased[slice(*cue)].isupper()
        quoted = in_sql or view.lower.endswith(("with ", "using ", "and ", "the "), 0, cue[0])
    if len(token) < (6 if link is Link.LOOSE and not quoted else 3):
        return None
    if quoted or link is Link.SETTING or shapes.is_password(token):
        return span
    if link is Link.LOOSE:
        is_word = token.isalnum() and not shapes.is_remark(token)
        return span if is_word and _is_jotted(view, cue, span) else None
    if not token.isascii():  # there is no list of remarks for other scripts
        fills_line = link is Link.LABEL and _REST_OF_LINE.match(view.cased, span[1])
        return span if fills_line and len(token) >= 6 else None
    if is_common_word(token):
        described = link is Link.LABEL and not _ends_clause(view.lower, span[1])
        purpose = view.lower.endswith(" to ", 0, span[0])  # "a password to connect"
        if described or (purpose and not _CHANGED.search(view.lower, max(cue[0] - 40, 0), span[0])):
            return None
    return _words(view, span[0], Cue.PASSWORD)


def _is_jotted(view: Normalised, cue: Span, span: Span) -> bool:
    """Whether a word right after "password" is one: "as ana with password sunflower", "wifi pw sunflower"."""
    token = view.cased[slice(*span)]
    if _USER.search(view.lower, max(cue[0] - 90, 0), cue[0]):
        return not is_common_word(token)
    if view.lower[cue[1] : span[0]] != " " or not token.isascii():
        return False
    word = view.lower[slice(*cue)].rpartition(" ")[2]
    signs = (
        word in ("pw", "pwd", "pass"),
        bool(_OWNER.search(view.lower, max(cue[0] - 12, 0), cue[1] - len(word))),
        not (is_common_word(token) or shapes.is_name(token) or _NOUN.search(token)),
    )
    needed = 2 if _ENDS_NOTE.match(view.lower, span[1]) else 3
    return word in ("pw", "pwd", "pass", "password", "passwd", "passcode") and sum(signs) >= needed


def _fits(kind: Cue, token: str, link: Link, ends_clause: bool, *, quoted: bool) -> bool:
    """Whether a token is a value for a cue that is weaker than "password"."""
    if kind is Cue.ANY_KEY:
        return link is not Link.LOOSE and shapes.is_random(token) and not shapes.is_name(token)
    if kind is Cue.CODE:
        if link is Link.LOOSE:
            return shapes.is_passwordlike(token) and not SYNTAX.search(token)
        has_digits = len(token) >= 4 and token.isalnum() and len(shapes.digits(token)) >= 2
        return has_digits or shapes.is_mixed(token)
    if " " in token or (shapes.names_secret(token) and not (kind is Cue.KEY and shapes.is_mixed(token))):
        return False
    if kind is Cue.KEY and shapes.is_mixed(token):
        # With no link, it may name the key: "API key staging2".
        return link is not Link.LOOSE or not (shapes.is_name(token) or _NUMBERED_WORD.fullmatch(token))
    if kind is Cue.KEY and (quoted or (link is Link.SETTING and not shapes.is_name(token))):
        return len(token) >= 11 and not is_common_word(token)
    if shapes.is_name(token) and not shapes.is_chain(token):
        return False
    if link is Link.LOOSE:
        mixed = len(token) >= 6 and shapes.is_mixed(token) and len(shapes.digits(token)) >= 3
        return kind is not Cue.LOGIN and (
            shapes.is_random(token) or (mixed and (quoted or (token.isalnum() and not token.istitle())))
        )
    if len(token) >= 8 and shapes.is_mixed(token):
        return kind is not Cue.LOGIN or ends_clause
    if kind is Cue.LOGIN or not token.replace("-", "").isalpha() or not token.isascii():
        return False
    # Letters alone must be longer than a word that could describe a key.
    long = len(token) >= (12 if link is Link.SETTING else 15) and token.count("-") != 1
    return (long or shapes.is_scrambled(token)) and ends_clause and not shapes.is_inflected(token)


def _words(view: Normalised, start: int, kind: Cue) -> Span | None:
    """A secret made of plain words, unless they read as a remark: "the password is too short"."""
    clause = _CLAUSE.match(view.lower, start)
    if not clause:
        return None
    every = re.finditer(r"\S+", clause[0])
    words = list(takewhile(lambda word: word[0] not in word_set("function_words"), every))
    first = words[0][0].strip("\"')") if words else ""
    if len(first) < 3 or not first.isascii() or shapes.is_message(clause[0][: words[-1].end()]):
        return None
    goes_on = words[-1].end() < len(clause[0].rstrip())
    if shapes.is_remark(first) and (goes_on or len(words) < 4 or not shapes.is_inflected(first)):
        return None
    if goes_on and kind is Cue.PASSWORD:
        said = [word[0] for word in words]
        if len(said) == 2 and clause[0].replace(" ", "").isalpha():
            return None
        if all(map(is_common_word, said)) and not _ends_clause(view.lower, start + words[-1].end()):
            return None
    end = clause.end() if kind is Cue.PHRASE and len(words) > 1 else start + words[-1].end()
    return trimmed(view.cased, start, end)


def _ends_clause(text: str, end: int) -> bool:
    return not _GOES_ON.match(text, end)


def _nearby(
    view: Normalised, open_cues: Mapping[Cue, Sequence[Span]], answered: Sequence[Span]
) -> Iterator[tuple[str, Span, float]]:
    """Tokens that look like secrets, near a cue that points to no value, or near a value that one did."""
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
    is_cued = linked or (Cue.LOGIN in kinds and not _PRODUCT.fullmatch(token))
    return kinds != {Cue.ANY_KEY} and is_cued and _is_companion(token, linked=False)


def _is_companion(token: str, linked: bool) -> bool:
    """Whether it could be a second secret in a sentence that holds one: an old password, or the next code."""
    # With no digit, a symbol is more often syntax: `user@host`.
    could_be = any(map(str.isdigit, token)) or "!" in token
    return could_be and (shapes.is_passwordlike(token) or (linked and shapes.is_mixed(token)))


def _room(stops: Sequence[Span], start: int, end: int) -> tuple[int, int]:
    """How far the token's sentence runs before and after it, up to the reach of a cue."""
    index = bisect_left(stops, (start, start + 1))
    return min(start - stops[index - 1][1], REACH), min(stops[index][0] - end, REACH)
