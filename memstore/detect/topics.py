"""What may be said about a memory without giving away its value."""

import re
from collections.abc import Iterator
from functools import cache

from memstore.detect.keywords import WORDS, Keywords, near, word_set
from memstore.model.classes import MARKER, ORDINARY
from memstore.values.normalise import Normalised, Span

# Digits and symbols stay attached, so that the `garage` of the password `Garage#77` is not a word.
_CHUNK = re.compile(r"[A-Za-z0-9ß!#$%^&*+~@_-]+")
_PART = re.compile(r"[^_-]+")
# What follows one of these may be a secret made of plain words.
_SECRET_FOLLOWS = re.compile(
    r"""\b(?:is|are|was|it's|with|phrase|words?|es|son|ist|lautet|est)\b|[:="“「は]|[는은] """
)

_CAPITALISED = r"[A-Z][a-z]{1,20}(?:[-']?[A-Z][a-z]{1,20}|-[a-z]{1,8})?|[OD]'[A-Z][a-z]{1,20}"
_RUN = re.compile(
    rf"(?<![A-Za-z0-9'-])(?:{_CAPITALISED})(?: (?:(?:van|von|de|da|del|al|bin) )?"
    rf"(?:{_CAPITALISED})){{0,3}}\b",
    re.ASCII,
)
_BEFORE_A_NAME = re.compile(
    r"\b(?:mrs?|ms|miss|dr|prof|herr|frau|sra?|mme|patient[ei]?n?|paciente|customer|cliente?|employee"
    r"|colleague|coworker"
    r"|tenant|student|candidate|applicant|hire|intern|manager|neighbou?r|friend|wife|husband|partner|son"
    r"|daughter|mother"
    r"|father|sister|brother|cousin|aunt|uncle|niece|nephew|user|named|contact|tell|ask|remind"
    r"|(?:address|number|salary|record|file|results?|birth|details|note|phone|email) (?:for|of))[.,:]? $"
)
_AFTER_A_NAME = re.compile(
    r"'s (?!disease|syndrome|palsy|lymphoma|sarcoma|witness|and\b|but\b|since\b|in\b|at\b|last\b"
    r"|[A-Z][a-z]+ [A-Z])\w"
    r"|(?: \([^()]{1,30}\)|,[^,]{1,40},| (?:in|from) \w{2,20})? (?:has|had|is|was|takes|took|lives|moved"
    r"|got|gets|told|said"
    r"|says|uses|needs|suffers|earns|makes|owes|filed|tested|started|came|went|sees|attends|disclosed"
    r"|mentioned|confided"
    r"|asked|will|can|cannot|recently|just|tiene|esta|es|toma|vive|padece|hat|ist|nimmt|wohnt|leidet|a|est"
    r"|prend|habite"
    r"|souffre)\b"
)
_HONOURED_NAME = re.compile(
    r"(?<![가-힣])[가-힣]{2,4}(?= ?(?:씨|님|고객|환자))|(?<![一-鿿])[一-鿿]{2,5}(?=さん|様|氏)"
)


def topic_words(text: str) -> list[str]:
    """The distinct lower-case words of the text that are in the topic vocabulary, in order."""
    return searchable_words(text, ORDINARY)


def searchable_words(text: str, sensitivity: str) -> list[str]:
    """What may be indexed for a passage withheld whole: its topic words and, for `pii`, people's names."""
    text = MARKER.sub(" ", text)
    view = Normalised(text)
    spans = list(_topics(view))
    if sensitivity == "pii":
        spans += _names(view)
    elif sensitivity == "credential" and not re.search(r"\d{3}", view.lower):
        link = _SECRET_FOLLOWS.search(view.lower)
        spans = [span for span in spans if not link or span[0] <= link.start()]
    # As the text spells them, accents and all.
    return list(dict.fromkeys(text[slice(*view.original(*span))].lower() for span in sorted(spans)))


def _topics(view: Normalised) -> Iterator[Span]:
    vocabulary = _latin_vocabulary()
    for chunk in _CHUNK.finditer(view.lower):
        if chunk[0] in vocabulary:
            yield chunk.span()
        elif not chunk[0].isalnum():
            parts = list(_PART.finditer(view.lower, *chunk.span()))
            if all(part[0] in vocabulary for part in parts):  # DB_PASSWORD
                yield from (part.span() for part in parts)
    if not view.lower.isascii():
        reached = 0
        found = _keywords("{korean_and_japanese_topics}").find(view).get("listed", [])
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if end > reached:  # not a part of a longer word
                yield start, (reached := end)


def _names(view: Normalised) -> Iterator[Span]:
    """Capitalised words where a person is expected. A drug, a faith or a town stands elsewhere."""
    private = _keywords("{health}, {private_life}").find(view).get("listed", [])
    for run in _RUN.finditer(view.cased):
        words = list(re.finditer(r"\S+", run[0].lower()))
        # The word that introduces a name may have a capital too, and so be the first of the run.
        ends = run.start() + words[0].end() + 1, run.start()
        introduced = any(_BEFORE_A_NAME.search(view.lower, max(run.start() - 16, 0), end) for end in ends)
        if not (introduced or _AFTER_A_NAME.match(view.cased, run.end())):
            continue
        is_street = len(words) > 1 and words[-1][0] in word_set("streets") - {"hill"}  # a common surname
        if is_street or near(private, run.start() + 1, run.end() - 1, 0, 0):
            continue
        for word in words:
            if word[0] not in word_set("function_words") and word[0] not in word_set("never_names"):
                yield run.start() + word.start(), run.start() + word.end()
    yield from (match.span() for match in _HONOURED_NAME.finditer(view.cased))


@cache
def _latin_vocabulary() -> frozenset[str]:
    words = set(word_set("other_latin_topics"))
    words |= {word + "s" for word in words}
    for word in word_set("english_topics"):
        words |= {word, word + "s"}
        if len(word) > 3:  # or `car` would bring in `caring`
            stem = word.removesuffix("e")
            words |= {stem + "es", stem + "ed", stem + "ing", word.removesuffix("y") + "ies"}
    return frozenset(words)


@cache
def _keywords(words: str) -> Keywords[str]:
    return Keywords({"listed": words.format_map(WORDS)})
