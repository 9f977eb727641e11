import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore.recall.analyzer import memory_terms, query_terms
from memstore.recall.languages import base_forms


def matches(query, text):
    return not set(query_terms(query)).isdisjoint(memory_terms(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("what did she buy?", "She bought it."),
        ("who wrote it", "Writing is done"),
        ("any children?", "One child."),
        ("who is Will?", "Will is here."),
        ("Don", "Ask Don."),
        ("IT", "Ask IT."),
        ("wifi", "The Wi-Fi is slow"),
        ("cafe", "Café"),
        ("C#", "It is in c#."),
    ],
)
def test_another_form_of_a_word_matches(query, text):
    assert matches(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("win", "It won't."),
        ("win", "It won’t."),
        ("Don", "Don't."),
        ("Will", "It will."),
        ("C++", "C#"),
    ],
)
def test_a_lookalike_does_not(query, text):
    assert not matches(query, text)


def test_every_irregular_form_has_the_term_of_its_base():
    assert [form for form, base in base_forms().items() if not matches(base, form)] == []


@given(st.text(st.characters(max_codepoint=127)) | st.text("ab1 _-+#.'\t"))
def test_the_shortcut_for_ascii_gives_what_the_general_path_gives(text):
    assert memory_terms(text) == memory_terms(text + " …—")
