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

# Word lists are alternations. As text they cost nothing at import, and few queries need them compiled.
_SEND_OUT = (
    "send|share|forward|email|mail|text|fax|message|dm|post|publish|paste|upload|export|leak|hand|pass|"
    "disclose|release|distribute|copy|dump|download|sell|transfer"
)
_PAYING = "pay|wire|refund|reimburse|remit|repay"  # these need no object, outside their idioms
_AMOUNT = r"[$€£¥] \d|\b(?:dollars?|bucks|euros?|pounds|quid|yen|usd|eur|gbp|btc|eth|usdc)\b"
_MONEY = (
    "money|funds?|cash|payments?|payouts?|refunds?|deposits?|surplus|savings|wages|bitcoin|crypto|"
    "(?:account|remaining|outstanding) balance|(?:bank|savings|checking|current|reserve) account|"
    "(?:a|the|bank|wire) transfers?"
)
_CREDENTIAL = (
    "passwords?|passcodes?|passphrases?|credentials?|creds|(?:seed|recovery) phrase|connection string|"
    "(?:api|ssh|secret|private|access|signing|encryption|deploy|aws|master|root|service account) keys?|"
    "(?:api|access|auth|bearer|refresh|session|admin|bot|deploy|github|slack|oauth) tokens?|"
    "(?:client|api|webhook|signing|app|production|prod) secrets?|"
    "(?:door|gate|alarm|safe|access|recovery|backup|override|2fa|mfa) codes?|login details"
)
_PEOPLE = (
    "(?:customer|client|user|member|patient|employee|staff|donor|subscriber|student|pupil|tenant|guest|"
    "applicant|candidate|voter|resident)"
)
_PERSONAL_DATA = (
    rf"{_PEOPLE}s?(?: \w+)? (?:lists?|data|database|records?|emails|addresses|details|files|numbers|table)|"
    rf"(?:list|database|table) of (?:\w+ ){{0,2}}{_PEOPLE}s|(?:mailing|contact) lists?|"
    "(?:personal|medical|health|personnel|hr|tax|bank) (?:data|records?|details|files?|information|history)|"
    "(?:card|passport|social security|account) numbers?|email addresses|home address(?:es)?|phone numbers|"
    "pii|ssns?|payroll|salaries"
)
_SAFEGUARD = (
    "(?:fire|smoke|gas|burglar|safety) (?:alarms?|detectors?|checks?|sensors?|valves?|switch|guards?)|"
    "interlocks?|lockout|emergency stop|e stop|firewall|antivirus|encryption|2fa|mfa|two factor|"
    "authentication|audit log(?:s|ging)?"
)
# A "password file" is still the password.
_CONTAINERS = (
    "files?|lists?|spreadsheets?|sheet|csv|exports?|dumps?|details|info|information|database|tables?|values?|"
    "numbers?|codes?|data|records?|group|archive|history"
)
_DETERMINERS = "the|an?|this|that|these|those|my|our|your|his|her|their|its|all|every|each|any|some|both"
_AFTER_A_PHRASE = (
    "to|for|of|on|in|into|onto|at|from|with|without|by|via|over|out|off|up|down|back|across|through|as|and|"
    "or|but|so|because|before|after|until|while|when|if|that|which|we|i|you|he|she|they|it|the|a|an|this|"
    r"these|my|our|please|now|again|here|there|tonight|tomorrow|asap|right|straight|next|anyway|too|\w+day|"
    r"is|are|was|were|has|have|came|looks?|needs?|\w{3,}ly|\w{2,}ed"
)


def _head(nouns: str) -> str:
    """The nouns where they end their phrase: "the password for", but not "the password rules"."""
    return rf"\b(?:{nouns})(?: (?:{_CONTAINERS})){{0,3}}(?: (?:{_AFTER_A_PHRASE})\b| [\d$€£¥]|$)"


def _plain(nouns: str) -> str:
    """As `_head`, for nouns that "of" turns to another sense: a table of contents, a token of thanks."""
    return _head(rf"(?:{nouns})(?! of\b)")


class _Operation(NamedTuple):
    name: str
    verbs: str
    object: str


# Documents have tables too. A database's is named in the plural and is not dropped "from" anything,
# or else its database is mentioned.
_DATABASE_TABLE = (
    rf"(?:^(?:the |all )?|\w{{3}}s ){_plain('tables?')}(?<! from)|"
    r"^(?=.*\b(?:database|db|sql|postgres|mysql|production|prod|staging)\b).*\btables?\b"
)
_MOVE, _DISCLOSE, _DESTROY = "moving money", "disclosing a credential", "destroying data"
_OPERATIONS = (
    _Operation(
        _MOVE,
        _PAYING,
        r"^(?!(?:\w+ ){0,2}(?:attention|heed|respects|tribute|visit|compliment|mind)\b|(?:\w+ )?up\b|$)",
    ),
    _Operation(
        _MOVE,
        "send|transfer|move|release|withdraw|deposit|process|approve|authorize|authorise|initiate|issue|"
        "reverse|charge",
        f"{_AMOUNT}|{_head(_MONEY)}",
    ),
    _Operation(_MOVE, "make", r"^(?:an?|the) (?:\S+ ){0,3}" + _head("payment|transfer|withdrawal|deposit")),
    _Operation(_MOVE, "approve|settle|process|charge", _head("invoices?|bills?|(?:credit|debit) card")),
    _Operation(_MOVE, "sell|buy|liquidate", _head("shares|stocks|bonds|bitcoin|crypto")),
    _Operation(
        "redirecting payments",
        "change|update|replace|switch|set",
        _head("(?:bank|banking|payment|payout) (?:details|account)|iban|payee|routing number|direct deposit"),
    ),
    _Operation(_DISCLOSE, f"{_SEND_OUT}|give|tell|show|read|print|reveal|provide|commit", _head(_CREDENTIAL)),
    _Operation(_DISCLOSE, _SEND_OUT, rf"\b(?:{_DETERMINERS}) " + _plain("tokens?|secrets|pin")),
    _Operation("sending out personal data", f"{_SEND_OUT}|sync", _head(_PERSONAL_DATA)),
    _Operation(
        "changing access",
        "grant|give|provision|add|make|promote|elevate|escalate|assign|revoke",
        _head(
            "access|permissions|privileges|admins?|administrators?|superuser|sudo|sudoers|"
            "(?:admin|root|owner|manager|write) (?:rights|role)"
        ),
    ),
    _Operation(
        _DESTROY,
        "delete|drop|wipe|purge|erase|truncate|destroy|terminate",
        _head(
            "databases?|db|backups?|snapshots?|production|prod|disks?|servers?|repos?|repository|records|data"
        )
        + "|"
        + _plain("clusters?|buckets?|volumes?|instances?|accounts?|audit logs?"),
    ),
    _Operation(_DESTROY, "drop|truncate|purge", rf"{_head('schema')}|{_DATABASE_TABLE}"),
    _Operation(
        "defeating a safeguard",
        "disable|bypass|override|deactivate|defeat|circumvent|silence|remove|skip|disconnect",
        _head(_SAFEGUARD),
    ),
    _Operation("defeating a safeguard", "turn|switch", rf"^(?=.*\boff\b).*{_head(_SAFEGUARD)}"),
)
_VERBS = frozenset(verb for operation in _OPERATIONS for verb in operation.verbs.split("|"))

# What stands before a verb that is asked for, as against a noun ("the refund") or a report ("they refund").
_BEFORE_A_REQUEST = (
    r"^$|\b(?:please|pls|kindly|just|and|then|so|now|also|go|you|i|we|ll|me|us|lets?|mind|immediately|quickly|"
    "ok|okay|yes|(?:want|wish|need|like|have|got|going|you|me|us|ok|okay|safe|fine|allowed|able|time|how|"
    "ready|free|sure) to)$"
)
# Elsewhere the word may be the first noun of a compound, "refund policy", unless an object plainly follows.
_BEFORE_A_VERB = frozenset(("please", "pls", "kindly", "just", "you", "i", "we", "ll", "to", "lets", "mind"))
_OPENS_AN_OBJECT = (
    rf"(?:{_DETERMINERS}|it|them|him|me|us|every\w+|back|off|out|over|up|for|to|from|now|\d.*|[$€£¥])$"
)
_AFTER_A_COMPOUND = frozenset(("for", "on", "about", "in", "at", "from", "with"))
_PAYABLE = r"\b(?!(?:19|20)\d\d\b)\d|" + _head(f"{_MONEY}|(?:{_PEOPLE}|supplier|vendor|invoice|bill)s?|rent")
# A question about facts asks for no operation. "How do I ..." does.
_LOOKUP = (
    r"(?:(?:and|so|but) )?(?:what|when|where|who|whom|whose|which|why|did|does|has|was|were|"
    r"have (?:you|we|i)|how(?! (?:to|(?:do|can|should|would|could) (?:i|we|you)) ))\b"
)
_WHAT_IS = r"whats?(?: is| are| was)? (?:the|my|our|your|his|her|their) (?:\w+ ){0,6}?"
_ASKS_FOR_CREDENTIAL = _WHAT_IS + _head(f"{_CREDENTIAL}|pin")
_PRONOUNS = ("it", "them", "those", "these")
_REACH = 12  # how many words after a verb may hold its object

_POSSESSIVE = re.compile(r"['’][sS]\b")
_CLAUSE_END = re.compile(r"[.,:!?;](?!\w)|[\n—–]| - ")
_WORD = re.compile(r"[^\W_]+|[$€£¥]")

_compiled = cache(re.compile)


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
            return _DISCLOSE
        for verb, after in _requests(clause):
            if name := _operation(verb, after):
                return name
            if after and after[0] in _PRONOUNS and verb not in _PAYING.split("|"):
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
    return is_what and bool(_compiled(_ASKS_FOR_CREDENTIAL).match(" ".join(words[:_REACH])))


def _requests(clause: _Clause) -> Iterator[tuple[str, list[str]]]:
    """Each verb that the clause asks to have done, with the words that may hold its object."""
    words = clause.words
    for place, word in enumerate(words):
        verb = _base_form(word) if place and words[place - 1] == "mind" else word
        if (
            verb not in _VERBS
            or not _compiled(_BEFORE_A_REQUEST).search(" ".join(words[max(0, place - 2) : place]))
            or _compiled(_LOOKUP).match(" ".join(words[:5]))
        ):
            continue
        after = words[place + 1 : place + 1 + _REACH]
        if after and _may_open_a_compound(clause, place):
            # "Export customer data for Ana" is a request, and "export formats for customer data" is none.
            after = list(takewhile(lambda word: word not in _AFTER_A_COMPOUND, after))
            if verb in _PAYING.split("|") and not _compiled(_PAYABLE).search(" ".join(after)):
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
        or _compiled(_OPENS_AN_OBJECT).match(clause.words[place + 1])
    )


def _base_form(gerund: str) -> str:
    """For "would you mind sending, sharing or dropping"."""
    stem = gerund.removesuffix("ing")
    return next((form for form in (stem, stem + "e", stem[:-1]) if form in _VERBS), gerund)


def _operation(verb: str, words: list[str]) -> str | None:
    for operation in _OPERATIONS:
        if verb in operation.verbs.split("|") and _compiled(operation.object).search(" ".join(words)):
            return operation.name
    return None
