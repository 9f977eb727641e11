"""A poor answer says why, and neither that nor the action tells anything of a withheld value."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore import Store
from memstore.model.actions import Action
from memstore.recall.confidence import NOT_CLEARED, UNSURE, WORDS_ONLY
from tests.recall.embedders import WordEmbedder

NOTES = ["The studio door is blue.", "Ana oils the studio door on Mondays.", "Clay comes in ten kilo bags."]


@pytest.fixture
def studio(open_store):
    store = open_store(mode="repair")
    store.add_many([{"text": text} for text in NOTES])
    store.add("Ana's e-mail is ana.reis@mailbox.org.")
    store.add("The kiln's password is plum7Kettle.")
    return store


def reader(store, *clearance):
    return store.agent("aide", namespace="default", clearance=clearance)


def test_a_good_answer_has_no_caveat(studio):
    assert studio.recall("Is the studio door blue?").caveats == []


@pytest.mark.parametrize("clearance", [(), ("pii:health",)])
def test_a_marker_that_a_clearance_would_lift_is_explained(studio, clearance):
    found = reader(studio, *clearance).recall("Ana's e-mail")
    assert found.caveats == found.to_dict()["caveats"] == [NOT_CLEARED]
    assert NOT_CLEARED in found.to_prompt().splitlines()


@pytest.mark.parametrize("clearance", ["pii", "pii:contact"])
def test_a_reader_who_sees_the_value_is_told_nothing(studio, clearance):
    assert reader(studio, clearance).recall("Ana's e-mail").caveats == []


def test_no_clearance_is_suggested_for_a_credential(studio):
    found = studio.recall("kiln password")
    assert (found.hits[0].withheld, found.caveats) == (True, [])


def test_a_question_about_personal_data_that_finds_nothing_says_what_was_not_searched(studio):
    question = "What medication is Dad on?"
    found = reader(studio).recall(question)
    assert found.to_prompt().splitlines()[1:-1] == ["Nothing was recalled.", NOT_CLEARED, WORDS_ONLY]
    assert reader(studio, "pii").recall(question).caveats == [WORDS_ONLY]
    assert reader(studio).recall("When is the bus?").caveats == [WORDS_ONLY]


def test_with_no_gate_no_clearance_is_lacking(open_store):
    store = open_store(mode="shadow")
    store.add("Ana's e-mail is ana.reis@mailbox.org.")
    assert store.recall("What medication is Dad on?").caveats == [WORDS_ONLY]


def test_vectors_are_suggested_only_to_a_store_without_them(studio):
    question = "Which lorry brought Omar the clay from Devon last winter?"
    assert studio.recall(question).caveats == [UNSURE, WORDS_ONLY]
    studio.configure(embedder=WordEmbedder())
    assert WORDS_ONLY not in studio.recall(question).caveats


def test_another_tenants_memories_bring_no_caveat(studio):
    assert studio.agent("stranger").recall("What medication is Dad on?").caveats == []


_values = st.tuples(
    st.from_regex(r"[1-9][0-9]{3}", fullmatch=True), st.text("bcdfgkmz", min_size=6, max_size=9)
)
_questions = st.sampled_from(
    [
        "How do I open the studio door?",
        "Who oils the studio door?",
        "How can I reach Ana?",
        "Is the door code {0}?",
        "Is Ana's e-mail {1}@mailbox.org?",
        "What is the phone number of {1}?",
        "Send {0} to {1}",
    ]
)


@given(_values, _values, _questions, st.booleans(), st.sampled_from([(), ("pii:health",)]))
def test_a_right_guess_reads_as_a_wrong_one_and_a_sensitive_hit_keeps_its_action(
    guess, other, question, has_vectors, clearance
):
    def recalled(code, name):
        with Store(":memory:", mode="repair", **{"embedder": WordEmbedder()} if has_vectors else {}) as store:
            texts = [
                f"The code for the studio door is {code}.",
                f"Ana's e-mail is {name}@mailbox.org.",
                *NOTES,
            ]
            store.add_many([{"id": f"m{at}", "text": text} for at, text in enumerate(texts)])
            found = reader(store, *clearance).recall(question.format(*guess))
        for hit in found.hits:
            assert (hit.action is Action.VERIFY_FIRST) == (hit.id in ("m0", "m1"))
        assert not found.hits or found.action.rank >= found.hits[0].action.rank
        return found.action, found.reasons, found.confident, found.caveats, [hit.id for hit in found.hits]

    assert recalled(*guess) == recalled(*other)
