"""What could be a further credential, in a memory that is known to hold one.

The other detectors need a cue or a known format, since a false alarm would refuse an ordinary note. Here
the memory is sensitive already and a miss would leak, so a token is withheld unless its shape or the word
before it says what else it is. The known credential is never looked at: that would tell a reader its shape.
"""

import re
from collections.abc import Iterator

from memstore.detect import shapes
from memstore.detect.keywords import is_common_word, word_set

# What the caller puts over each character of a value that is withheld already.
BLANK = "\0"
# Only where a memory speaks of these is a number as short as a port in doubt.
SHORT_CODES = re.compile(r"(?<![a-z])(?:pin|(?:pass)?code|combination|otp)s?(?![a-z])", re.IGNORECASE)

# A token ends at a space, at the next setting of a list, and at a quote or a bar that is not inside it.
_TOKEN = re.compile(
    r"""(?: (?! [;&,?] [A-Za-z_]{3,30} = ) [^\s\0"`|“”‘’\u2e80-\uffef]
          | (?<= [^\s:,=(\[{] ) ["`|] (?= [^\s:,;.*)\]}] ) )+""",
    re.VERBOSE,
)
# What may lead up to a value with no space: a bracket, emphasis, or the name of a setting.
_OPENING = re.compile(r"\*\*|[(\[{<]?(?:-{0,2}(?:[a-z_.]{3,40}|[A-Z_]{3,40}|[A-Z][a-z]{2,40})[=:](?![=/:]))?")
_LABEL = re.compile(r"([^\W\d_]+)(?: (?:is|was))?[\s:=#*\"'`(]*$")
_OFFERS = re.compile(
    r"(?:[:=|]|\b(?:try|enter|was|is now|(?:it|one) is|it's|else)|\0(?:[,/]| or)|^\W?)[ *\"'`]*$"
)
# Digits that follow a value may be the rest of it, as in `Gate-9090 5521`.
_AFTER_VALUE = re.compile(r"\0(?: \d+)* $")
_MORE_DIGITS = re.compile(r" \d")
_ENDS_CLAUSE = re.compile(r"[*\"'`]*(?:[.,;)](?!\w)| *(?:[\r\n(|]|$)| (?:or|and|if|for|instead)\b)")
_SOMETHING_ELSE = re.compile(
    r"""
      @? (?: [a-z][\w.-]* @ )? [a-z0-9-]+ (?: (?: \. [a-z0-9-]+ )* \. [a-z]{2,12} (?: :\d+ )? | :\d{2,5} )
      (?: / \S* )?                                                              # a host
    | [0-9a-f]{0,4} (?: : [0-9a-f]{0,4} ){2,7} (?: [%/] \w+ )?                  # an IPv6 or MAC address
    | (?: \w+ :// | [~.]{0,2} / (?= \.? [A-Za-z][a-z]+ (?: / | $ ) ) | [A-Z]:[\\/] )
      [\w/\\.:@%\#+~-]*                                                          # a path
    | [\w.-]+ (?: / [\w.-]+ )* \. [a-z]{1,4}
    | [a-z_.-]+ (?: / (?: [a-z_.-]+ \d? | (?: v | [A-Za-z]{1,5} - )? [\d.-]+ | \* ) )+
    | (?i: (?: \d\d? \W? )? (?: jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec ) \W? (?: \d\d? \W )?
           (?: 20 )? \d\d (?: : \d\d )*                                          # a date
         | 20\d\d -? [01]\d -? [0-3]\d (?: t [\d:.+z-]+ )? | [hq]\d \W 20\d\d | 20\d\d \W [hqw] \d\d? )
    | [a-z]+ - \d\d | [A-Za-z]+ - \d | [a-z]+ (?: [-_] [a-z]+ )* [-_] v? \d     # a series
    | [A-Z]{1,10} - [\d-]{1,12}                                                  # a ticket
    | \W? [\d.,-]+ (?: /? [a-z]{1,3} | x \d+ ) | x86_64                          # a quantity
    | [A-Z]? [a-z]{1,7} | [*\#@!]{1,3} [A-Z]? [a-z]+ \**                      # a word
    """,
    re.VERBOSE,
)
_WORDS_AND_SMALL_NUMBERS = re.compile(r"(?:[A-Za-z_./-]|@(?=[a-z]{2})|\d{1,3}(?!\d))+")
_ENDING = re.compile(r"(?:ment|ion|ness|ity|[ae]nc[ey]|ship|is[mt]|al|ic|ure|ory|ary)s?$")
_SYMBOL = re.compile(r"[!#$%^&*+?~@]")
_CHANGE = re.compile(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][a-z]?[A-Z]|[A-Za-z0-9][!#$%^&*+?~@]\w)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LEAD_CHARS, _LONGEST = 40, 200


def possible_credentials(text: str, key: str | None, *, short_codes: bool) -> Iterator[tuple[int, int]]:
    """`key` is the name of the field or of the metadata key that holds the text."""
    for found in _TOKEN.finditer(text):
        start, end = shapes.trimmed(text, *found.span())
        if end - start < 4 or _SOMETHING_ELSE.fullmatch(text[start:end][:_LONGEST]):
            continue
        if opening := _OPENING.match(text, start, end):
            start, end = shapes.trimmed(text, opening.end(), end)
        lead = text[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2] if start else f"{key or ''}:"
        named = _LABEL.search(lead)
        label = "".join(_WORD.findall(named[1])[-1:]).lower() if named else ""
        token, ends_clause = text[start:end][:_LONGEST], _ENDS_CLAUSE.match(text, end)
        is_offered = bool(ends_clause and _OFFERS.search(lead.lower()))
        is_group = token.isdigit() and (ends_clause or _MORE_DIGITS.match(text, end))
        if (is_group and _AFTER_VALUE.search(lead)) or _could_be_one(token, label, is_offered, short_codes):
            yield start, end


def _could_be_one(token: str, label: str, is_offered: bool, short_codes: bool) -> bool:
    """`is_offered`: it stands by itself, after a label or a word such as "try"."""
    if label in word_set("before_ids") or _SOMETHING_ELSE.fullmatch(token):
        return False
    words = [word.lower() for word in _WORD.findall(token)]
    changes = len(_CHANGE.findall(token))
    is_one_case = token in (token.lower(), token.upper()) and not _SYMBOL.search(token)
    is_named = is_one_case and label in word_set("before_names")
    if is_named and (changes < 4 or not is_offered or shapes.is_identifier(token)):
        return False
    if token.isdigit():
        is_code = (4 if short_codes else 6) <= len(token) <= 9
        return is_offered and is_code and not (shapes.YEAR.fullmatch(token) or token.endswith("000"))
    if not word_set("parts_of_hosts").isdisjoint(words) and _WORDS_AND_SMALL_NUMBERS.fullmatch(token):
        return changes > 3
    # A generated password now and then looks like code, a placeholder or a version.
    is_jumbled = changes >= 3 or (token.isalpha() and len(words) >= 3)
    has_word = any(len(word) > 3 and is_common_word(word) for word in words)
    if len(token) >= 8 and is_jumbled and not (is_one_case or has_word):
        return True
    if re.fullmatch(r"[a-z]+\d", token) and not is_offered:  # `libpq5`, more often than `hunter2`
        return False
    if shapes.is_scrambled(token) or shapes.is_chain(token) or (len(token) >= 6 and shapes.is_mixed(token)):
        return True
    if not is_offered or label in word_set("before_names") or len(token) < 8:
        return False
    return _is_made_up(token, words) or len(set(_SYMBOL.findall(token))) > 2


def _is_made_up(token: str, words: list[str]) -> bool:
    """Whether it is words run together, or letters that cannot be spoken: `bluekettle`, `kqvzmprt`."""
    if not re.fullmatch("[A-Za-z-]+", token) or _ENDING.search(token) or shapes.is_inflected(token.lower()):
        return False
    if len(words) != 1:
        return len(words) > 2 and (token[0].isupper() or word_set("function_words").isdisjoint(words))
    [word] = words
    halves = (half for at in range(3, len(word) - 2) for half in (word[:at], word[at:]) if len(half) > 3)
    is_compound = token.islower() and any(map(is_common_word, halves))
    return not is_common_word(word) and (is_compound or bool(re.search("[^aeiouy]{5}", word)))
