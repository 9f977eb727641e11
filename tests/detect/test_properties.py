import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from memstore.detect.finding import Extent
from memstore.detect.pattern import PATTERNS
from memstore.detect.scanner import Scanner
from memstore.detect.sentences import sentences
from memstore.detect.topics import searchable_words, topic_words
from memstore.model.classes import MARKER, marker
from memstore.values.matcher import Matcher
from memstore.values.normalise import Normalised, fold
from tests.detect.samples import TOKEN_HITS, unmark
from tests.samples import ordinary_texts, secrets

SCANNER = Scanner()
PATTERN_HITS = [hit for pattern in PATTERNS.values() for hit in pattern.hits]

_FRAGMENTS = [
    *(
        "password",
        "PIN",
        "token",
        "key",
        "login",
        "card",
        "IBAN",
        "born",
        "call",
        "code",
        "door",
        "비밀번호",
        "パスワード",
    ),
    *(
        " is ",
        ": ",
        "=",
        " ",
        ". ",
        "\n",
        '"',
        "'",
        "`",
        "(",
        ")",
        "/",
        "@",
        "-",
        "+",
        "**",
        "://",
        "は",
        "。",
    ),
    *(
        "4821",
        "4539148803436467",
        "plum7Kettle",
        "Ana",
        "diabetes",
        "[pii withheld]",
        "[credential withheld]",
    ),
    *("\u200b", "\x01", "\u0301", "ﬁ", "İ", "ｶﾞ", "\u1100\u1161", "\ud800", "½"),
]
awkward = st.lists(st.sampled_from(_FRAGMENTS) | st.text(max_size=3), max_size=14).map("".join)


def examples_of(hits):
    return st.builds(unmark, st.sampled_from(hits), st.integers(0, 1000))


@st.composite
def disguised(draw, text):
    """The text with some characters at full width, and invisible ones put between others."""
    chars = [chr(ord(c) + 0xFEE0) if "!" <= c <= "~" and draw(st.booleans()) else c for c in text]
    for position in draw(st.lists(st.integers(1, len(chars) - 1), max_size=4)):
        chars[position] = draw(st.sampled_from("\u200b\u200d\u2060\ufeff\u00ad")) + chars[position]
    return "".join(chars)


def withheld(text):
    pieces, done = [], 0
    for finding in SCANNER.scan(text):
        start, end = finding.span
        if finding.extent is not Extent.NO_VALUE and end > done:
            pieces += [text[done:start], marker(finding.sensitivity)]
            done = end
    return "".join(pieces) + text[done:]


@settings(max_examples=400)
@given(awkward, st.none() | awkward, st.booleans())
def test_any_text_scans_and_its_spans_lie_within_it(text, key, prose):
    for finding in SCANNER.scan(text, key=key, prose=prose):
        assert 0 <= finding.span[0] < finding.span[1] <= len(text)
        assert 0.5 <= finding.confidence <= 1
        assert not MARKER.fullmatch(text[slice(*finding.span)])


@given(st.lists(awkward | ordinary_texts | secrets.map(lambda secret: secret.sentence), max_size=6))
def test_a_batch_gives_what_single_scans_give(texts):
    assert SCANNER.scan_many(texts) == [SCANNER.scan(text) for text in texts]


@given(examples_of(TOKEN_HITS), st.data())
def test_a_disguised_token_is_covered_exactly(example, data):
    token = data.draw(disguised(example[1][0]))
    before = data.draw(st.sampled_from(["", "é ", "ﬁ ", "토큰은", "\u1100\u1161\u200b", "👩‍💻 "]))
    [finding] = SCANNER.scan(f"{before}{token}です", prose=False)
    assert finding.span == (len(before), len(before) + len(token))


@settings(max_examples=200)
@given(ordinary_texts, examples_of(PATTERN_HITS) | examples_of(TOKEN_HITS), ordinary_texts)
def test_withholding_removes_the_value_and_a_second_scan_finds_no_other(before, example, after):
    text, values = example
    shown = withheld(f"{before}\n{text}\n{after}")
    assert not any(value in shown for value in values)
    assert withheld(shown) == shown


@given(awkward)
def test_each_normalised_character_comes_from_its_place_in_the_original(text):
    view = Normalised(text)
    assert len(view.cased) == len(view.lower)
    spans = [view.original(index, index + 1) for index in range(len(view.lower))]
    assert spans == sorted(spans)
    for char, (start, end) in zip(view.lower, spans, strict=True):
        assert char in fold(text[start:end])


@given(st.text("aéÅñüß비밀번호パスがぎ ", max_size=12))
def test_composed_and_decomposed_text_normalise_alike(text):
    assert fold(unicodedata.normalize("NFD", text)) == fold(text)


@given(awkward, st.integers(1, 60))
def test_sentences_cover_every_visible_character_once(text, repeats):
    text *= repeats
    pieces = [text[start:end] for start, end in sentences(text)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= 400 for piece in pieces)


@given(st.text("ghGH1 ", max_size=30), st.lists(st.text("ghGH1 ", max_size=8), max_size=12))
def test_the_matcher_agrees_with_a_plain_search(text, values):
    def is_edge(position):
        return not (0 < position < len(text) and text[position - 1 : position + 1].isalnum())

    found, plain = (
        Matcher(values).find(text),
        sorted(
            (start, start + len(value), index)
            for index, value in enumerate(values)
            for start in range(len(text))
            if value and text.lower().startswith(value.lower(), start)
            if len(value) >= 6 or (is_edge(start) and is_edge(start + len(value)))
        ),
    )
    assert set(plain) <= set(found)
    for start, end, index in set(found) - set(plain):
        assert text[start:end].lower() != values[index].lower() or " " in values[index]
        assert text[start:end].lower().replace(" ", "") == values[index].lower().replace(" ", "")


@given(secrets, st.data())
def test_the_matcher_sees_through_a_disguise(secret, data):
    written = data.draw(disguised(secret.value.swapcase()))
    assert Matcher(["absent", secret.value]).find(f"값은{written}!") == [(2, 2 + len(written), 1)]


@given(awkward, st.sampled_from(["credential", "pii", "export"]))
def test_indexed_words_are_distinct_words_of_the_text(text, sensitivity):
    for words in (topic_words(text), searchable_words(text, sensitivity)):
        assert len(set(words)) == len(words)
        assert all(fold(word) in fold(text) for word in words)
