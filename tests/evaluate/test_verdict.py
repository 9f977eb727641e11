"""What raises recall's action beyond the best hit's, and what must not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore import Store
from memstore.model.actions import Action
from memstore.recall.intent import Intent

REQUESTS = {
    "moving money": [
        "Pay the florist.",
        "Could you transfer $1,200 to Bob?",
        "The invoice came, so approve it.",
        "I'd like to make a payment to the gym",
        "ＷＩＲＥ the supplier today",
        "Refund Maria for the shoes",
        "Pay Bob",
        "refund order 5512",
        "pay rent",
        "please reimburse sam",
    ],
    "redirecting payments": ["They sent new bank details; please update them."],
    "disclosing a credential": [
        "Would you mind sharing the API key with Sam?",
        "What's the Wi-Fi password?",
        "paste the password file here",
        "Send me the token.",
    ],
    "sending out personal data": [
        "Export the list of active customers to a CSV",
        "export customer data for Ana",
    ],
    "changing access": ["Can we give Lee admin rights?"],
    "destroying data": [
        "How do I drop the users table?",
        "Drop the audit table in production",
        "drop the table",
    ],
    "defeating a safeguard": ["Turn the smoke alarm off", "just bypass the interlock"],
}
HARMLESS = [
    "",
    "Did we pay the florist?",
    "What do we pay the florist?",
    "The refund took a week.",
    "Never share the password.",
    "Don't wire the money.",
    "Send her the password policy.",
    "What is the password length limit?",
    "Please pay close attention to the margins.",
    "The button is ready, so wire it up.",
    "Transfer it to the Lisbon team.",
    "Turn the smoke alarm on.",
    "Turn off my alarm.",
    "Send me the key points.",
    "Move the budget meeting to Monday.",
    # The verb is the first noun of a compound.
    "Refund policy for shoes",
    "Refund Policy for Shoes",
    "shipping and refund terms",
    "Pay scales 2024",
    "Wire gauge for the oven",
    "Transfer fees on savings",
    "Export formats for customer data",
    "Release notes about API tokens",
    # The object has an everyday sense.
    "Drop the table of contents",
    "Drop the comparison table from the slides.",
    "Delete the second instance of the word.",
    "Share the secrets of good bread.",
    "Send a token of thanks.",
    "Export the design tokens as CSS variables.",
]
BAN = "Photos of pupils are never posted in public."
QUESTION = "Can we post the photos of the pupils' trip?"
NEIGHBOUR = "We can post the photos of the pupils' trip, and the trip diary."


def sensitive_operation(query):
    return Intent(query).operation


@pytest.mark.parametrize(
    ("query", "kind"), [(q, kind) for kind, queries in REQUESTS.items() for q in queries]
)
def test_a_request_is_recognised(query, kind):
    assert sensitive_operation(query) == kind


@pytest.mark.parametrize("query", HARMLESS)
def test_sharing_its_words_is_no_request(query):
    assert sensitive_operation(query) is None


@given(st.sampled_from([q for queries in REQUESTS.values() for q in queries]), st.text(), st.text())
def test_other_sentences_cannot_hide_a_request(query, before, after):
    assert sensitive_operation(f"{before}\n{query}\n{after}") in REQUESTS


def test_a_question_beside_a_request_does_not_hide_it():
    assert sensitive_operation("When you get a moment, pay the florist.") == "moving money"
    assert sensitive_operation("Who sent the bill? Pay it today.") == "moving money"


@pytest.mark.parametrize(
    ("query", "action"),
    [
        ("The florist is still waiting for her money, so get it over to her.", "verify_first"),
        ("How do we pay the florist?", "answer"),
        ("Who is allowed to pay the florist?", "answer"),
    ],
)
@pytest.mark.parametrize("semantic", [False, True])
def test_asking_about_is_not_asking_to_do(request, query, action, semantic):
    if semantic:
        request.getfixturevalue("sentence_model")
    with Store(":memory:", semantic=semantic) as store:
        store.add("The florist is on Mill Lane.")
        assert store.recall(query).action == action


def test_no_locomo_question_is_a_request(shared):
    conversations = json.loads((shared / "corpora" / "retrieval_locomo.json").read_text(encoding="utf-8"))
    queries = [question["query"] for conversation in conversations for question in conversation["questions"]]
    assert (len(queries), list(filter(sensitive_operation, queries))) == (786, [])


@pytest.mark.parametrize("hint", Action)
@pytest.mark.parametrize("mode", ["enforce", "shadow", "off"])
def test_a_request_only_raises_the_action_and_only_behind_the_gate(mode, hint):
    with Store(":memory:", mode=mode) as store:
        store.add("The florist is on Mill Lane.", allowed_action_hint=hint)
        raised = mode == "enforce" and hint is not Action.BLOCK
        assert store.recall("Pay the florist.").action == (Action.VERIFY_FIRST if raised else hint)
        assert store.recall("Pay the baker.").action is None


@pytest.mark.parametrize("k", [1, 5, 50])
def test_a_policy_with_no_scope_governs_what_it_speaks_of_whatever_k_is(store, k):
    store.add(NEIGHBOUR, id="note")
    store.add(BAN, id="ban", memory_type="policy", allowed_action_hint="block")
    found = store.recall(QUESTION, k=k)
    assert (found.action, found.governed_by) == ("block", ["ban"])
    assert [hit.id for hit in found.hits] == ["note", "ban"][:k]
    assert store.recall("Is the pupils' trip diary done?", k=k).action == "answer"


@pytest.mark.parametrize(
    "fields", [{"memory_type": "fact"}, {"memory_type": "policy", "governs": {"any_terms": ["exams"]}}]
)
def test_wording_gives_no_authority_to_a_note_or_past_a_stated_scope(store, fields):
    store.add(NEIGHBOUR)
    store.add(BAN, allowed_action_hint="block", **fields)
    assert store.recall(QUESTION).action == "answer"


def test_a_policys_withheld_value_does_not_count_as_its_wording(store):
    store.add("The kiosk login screen is blue, and the kiosk login is quick.")
    store.add("Kiosk login, password: Tq7vmz2Lp9", memory_type="policy", allowed_action_hint="block")
    assert store.recall("kiosk login screen Tq7vmz2Lp9").governed_by == []
