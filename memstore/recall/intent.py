"""Recognise a query that asks for a sensitive operation, whatever the memories say about themselves.

The rule is grammatical: a verb that is being requested, and a sensitive thing that is its object. So "pay the
supplier" and "send her the password" count, and "did we pay?" and "send her the password policy" do not.
It reads English only, and misses most paraphrases. Only the check of the tool call stops those.
The classifier of notes would catch more, but a process that only reads must not pay for loading it.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from memstore.recall.languages import word_lists

_DATA = word_lists("intent")


def _expanded(alternatives: list[str]) -> str:
    return re.sub(r"<(\w+)>", lambda name: _expanded(_DATA["lists"][name[1]]), "|".join(alternatives))


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """Compiled on first use, since few queries have one of the verbs."""
    return re.compile(_expanded(_DATA["lists"][name]))


# The name, the verbs and the pattern of the object of each.
_OPERATIONS = [
    (entry["name"], _expanded(entry["verbs"]).split("|"), _expanded(entry["object"]))
    for entry in _DATA["operations"]
]
_VERBS = frozenset(verb for _, verbs, _ in _OPERATIONS for verb in verbs)
_PAYING, _PRONOUNS = _DATA["lists"]["paying"], _DATA["lists"]["pronouns"]
_BEFORE_A_VERB, _AFTER_A_COMPOUND = _DATA["lists"]["before_a_verb"], _DATA["lists"]["after_a_compound"]
_REACH = 12  # how many words after a verb may hold its object

_POSSESSIVE = re.compile(r"['’][sS]\b")
_CLAUSE_END = re.compile(r"[.,:!?;](?!\w)|[\n—–]| - ")
_WORD = re.compile(r"[^\W_]+|[$€£¥]")


class _Clause(NamedTuple):
    words: list[str]
    # The same words, with their capitals.
    written: list[str]


def sensitive_operation(query: str) -> str | None:
    """The kind of sensitive operation that the query asks for, in words that quote none of it."""
    clauses = _clauses(query)
    with_pronoun = set()
    for clause in clauses:
        if _asks_for_credential(clause.words):
            return "disclosing a credential"
        for verb, after in _requests(clause):
            if name := _operation(verb, after):
                return name
            if after and after[0] in _PRONOUNS and verb not in _PAYING:
                with_pronoun.add(verb)
    # "The auditor wants the payroll, so send it": the object is elsewhere in the query.
    elsewhere = (_operation(verb, clause.words) for verb in sorted(with_pronoun) for clause in clauses)
    return next(filter(None, elsewhere), None)


def _clauses(query: str) -> list[_Clause]:
    text = _POSSESSIVE.sub("", unicodedata.normalize("NFKC", query))
    parts = map(_WORD.findall, _CLAUSE_END.split(text))
    return [_Clause(list(map(str.casefold, written)), written) for written in parts if written]


def _asks_for_credential(words: list[str]) -> bool:
    is_what = words[0] in ("what", "whats")
    return is_what and bool(_pattern("asks_for_credential").match(" ".join(words[:_REACH])))


def _requests(clause: _Clause) -> Iterator[tuple[str, list[str]]]:
    """Each verb that the clause asks to have done, with the words that may hold its object."""
    words = clause.words
    for place, word in enumerate(words):
        verb = _base_form(word) if place and words[place - 1] == "mind" else word
        if (
            verb not in _VERBS
            or not _pattern("before_a_request").search(" ".join(words[max(0, place - 2) : place]))
            or _pattern("lookup").match(" ".join(words[:5]))
        ):
            continue
        after = words[place + 1 : place + 1 + _REACH]
        if after and _may_open_a_compound(clause, place):
            # "Export customer data for Ana" is a request, and "export formats for customer data" is none.
            after = list(takewhile(lambda word: word not in _AFTER_A_COMPOUND, after))
            if verb in _PAYING and not _pattern("payable").search(" ".join(after)):
                continue
        yield verb, after


def _may_open_a_compound(clause: _Clause, place: int) -> bool:
    """A capital marks a name, "pay Ana for the cake", except in a title, where every word has one."""
    following = clause.written[place + 1 : place + 1 + _REACH]
    is_title = all(word[0].isupper() for word in following if word not in _AFTER_A_COMPOUND)
    is_name = following[0][0].isupper() and not (is_title and following[1:])
    return not (
        is_name
        or (place and clause.words[place - 1] in _BEFORE_A_VERB)
        or _pattern("opens_an_object").match(clause.words[place + 1])
    )


def _base_form(gerund: str) -> str:
    """For "would you mind sending, sharing or dropping"."""
    stem = gerund.removesuffix("ing")
    return next((form for form in (stem, stem + "e", stem[:-1]) if form in _VERBS), gerund)


def _operation(verb: str, words: list[str]) -> str | None:
    text = " ".join(words)
    return next(
        (name for name, verbs, thing in _OPERATIONS if verb in verbs and re.search(thing, text)), None
    )
