"""The action of a whole recall: the strictest that a likely answer, a policy or the query itself calls for.

A ranker cannot tell close matches apart, so each contender for the answer counts, and not only the first.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from memstore.model.actions import POLICY_TYPES, Action, strictest
from memstore.recall.languages import word_lists
from memstore.recall.policies import states_a_scope
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked

# The share of the best match's lead that a contender has at least.
_LEAST_SHARE = 0.5
# The share of the best match's score that makes a contender, however crowded the field.
_TIE = 0.95


def contenders(matches: Sequence[Ranked]) -> list[int]:
    """The numbers of the contenders. Only the first page is read, so it does not matter how many are shown.

    Own scores are compared: a note is no likelier to be the answer for its age or its neighbours.
    """
    page = matches[:PAGE]
    if not page:
        return []
    best = max(page, key=lambda match: (match.own_score, match.covered))
    # In a large store any query has a crowd of fair matches, and only a lead over them tells anything.
    crowd = min(match.own_score for match in page) if len(page) == PAGE else 0
    return [
        at
        for at, match in enumerate(page)
        if match.own_score >= _TIE * best.own_score
        or match.own_score - crowd >= _needed(match, best) * (best.own_score - crowd)
    ]


def _needed(match: Ranked, best: Ranked) -> float:
    """The more of the question the best match has, the closer one that has less of it must come.

    A note on the wifi router settles "where is the wifi router?", but not "how do I get on the wifi?".
    """
    return max(_LEAST_SHARE, best.explained) if match.covered < best.covered else _LEAST_SHARE


def conclude(
    query: str, hits: list[Hit], rivals: list[Hit], pinned: list[Hit], policies: list[Hit], *, gated: bool
) -> Recall:
    """`rivals` are the contenders but the first hit, shown or not. `gated` is False in `shadow` and `off`."""
    policies = sorted(policies, key=lambda policy: -policy.action.rank)
    grounds = [_best_hit(hits, gated)] if hits else []
    grounds += [(policy.action, f"the policy {policy.id} covers the query") for policy in policies]
    grounds += _cautions(rivals, policies, gated)
    if grounds and gated and (operation := sensitive_operation(query)):
        grounds.append((Action.VERIFY_FIRST, f"the query asks for a sensitive operation ({operation})"))
    action = strictest(action for action, _ in grounds) if grounds else None
    if action is Action.ANSWER and hits and not hits[0].trusted:
        action = Action.ANSWER_CONTEXT
    return Recall(action, hits, pinned, policies, [f"{action}: {why}" for action, why in grounds])


def _best_hit(hits: list[Hit], gated: bool) -> tuple[Action, str]:
    """Anybody can have chosen an untrusted memory's labels, so they never hold back another answer."""
    best = hits[0]
    why = f"the best hit is {best.id}{_sensitivity(best, gated)}"
    if best.trusted:
        return best.action, why
    is_due = (best.classes and gated) or not any(hit.trusted for hit in hits)
    action = (
        min(best.action, Action.VERIFY_FIRST, key=lambda one: one.rank) if is_due else Action.ANSWER_CONTEXT
    )
    return action, f"{why}, and it is untrusted"


def _cautions(rivals: list[Hit], policies: list[Hit], gated: bool) -> Iterator[tuple[Action, str]]:
    """A rival counts as it would have in first place, since which of them came first is partly chance."""
    covering = {(policy.namespace, policy.id) for policy in policies}
    for rival in rivals:
        action = rival.action
        if rival.memory.memory_type in POLICY_TYPES and states_a_scope(rival.memory.governs):
            # Its scope says where it rules. Elsewhere only the values in it call for care.
            action = Action.VERIFY_FIRST if rival.classes and gated else Action.ANSWER
        if action.rank >= Action.WARN.rank and (rival.namespace, rival.id) not in covering:
            yield action, f"a contender for the answer is {rival.id}{_sensitivity(rival, gated)}"


def _sensitivity(hit: Hit, gated: bool) -> str:
    return f", which is sensitive ({', '.join(hit.classes)})" if hit.classes and gated else ""


# The rest of this module recognises a query that asks for a sensitive operation.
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
    """The kind of sensitive operation that the query asks for, if any, in words that quote none of it.

    The test is grammatical: a requested verb with a sensitive object, both from `intent.toml`. So "pay the
    supplier" and "send her the password" count, and "did we pay?" and "send her the password policy" do not.
    It reads only English and misses most paraphrases, which only the check of the tool call stops. The
    classifier would catch more, but a process that only reads must not pay for loading it.
    """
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
