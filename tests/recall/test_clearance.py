"""What a handle may read it can find, and nothing that it may not read moves its results."""

import struct
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import AdmissionRefused, ConfigurationError, Finding, Store
from memstore.detect.passages import kinds_of_passage
from memstore.model.classes import PII_CLEARANCES
from memstore.recall.analyzer import memory_terms
from memstore.storage.cipher import generate_key
from memstore.store import indexing
from tests.at_rest import bytes_at_rest
from tests.recall.embedders import WordEmbedder
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, ordinary_texts

VALUES = {
    "pii:contact": (
        "Her e-mail is {} now.",
        ["ana.reis@mailbox.org", "otto.von.der.kiln@fjord.mailhaven.net"],
    ),
    "pii:identity": ("His SSN is {} now.", ["536-22-1847", "412-44-7031"]),
    "pii:financial": ("Her IBAN is {} now.", ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432"]),
    "credential": ("The VPN password is {} now.", [PASSWORD, "Otter-42-Brick-Kiln"]),
}
# A number near the word "IBAN" may be an account, and would need that clearance too.
APART = "\n\n" + "The design review moved to the small room. " * 3 + "\n\n"


def reader(store, *clearance):
    return store.agent("aide", namespace="default", clearance=clearance)


def ids(handle, query):
    return [hit.id for hit in handle.recall(query).hits]


@pytest.mark.parametrize("tail", [2, 128])
def test_a_clearance_shows_and_finds_its_own_kind_alone(store, monkeypatch, tail):
    monkeypatch.setattr(indexing, "TAIL_SIZE", tail)
    store.add(APART.join(form.format(values[0]) for form, values in VALUES.values()), id="a", **RESTRICTED)
    store.add("Stand-up is at 09:30.")
    for clearance in ([], ["pii:contact"], ["pii:identity", "pii:financial"], ["pii"], ["credential"]):
        handle = reader(store, *clearance)
        for kind, (_, [value, _]) in VALUES.items():
            is_cleared = kind in clearance or kind.partition(":")[0] in clearance
            assert (value in handle.get("a").text) == is_cleared
            assert ids(handle, value) == (["a"] if is_cleared and kind != "credential" else [])


def test_a_private_fact_is_found_by_its_owner_alone(open_store):
    store = open_store(mode="repair")
    owner = reader(store, "pii")
    owner.add("Maya is allergic to peanuts.", id="maya", resource_sensitivity="pii")
    assert [hit.text for hit in owner.recall("peanuts").hits] == ["Maya is allergic to peanuts."]
    assert ids(store, "peanuts") == ids(reader(store, "pii:contact"), "peanuts") == []


def readers_of(store, value):
    """The smallest sets of clearances that are shown the value, which must be those that find it."""
    names = [*PII_CLEARANCES, "money_movement"]
    smallest = []
    for clearance in (set(some) for size in range(4) for some in combinations(names, size)):
        handle = reader(store, *clearance)
        is_shown = value in handle.get("a").text
        assert ids(handle, value) == (["a"] if is_shown else [])
        if is_shown and not any(known <= clearance for known in smallest):
            smallest.append(clearance)
    return smallest


@pytest.mark.parametrize(
    ("text", "value", "needs"),
    [
        ("Maya is allergic to peanuts.", "peanuts", "pii:health"),
        ("Mon fils est épileptique.", "épileptique", "pii:health"),
        ("User is bisexual.", "bisexual", "pii:private"),
        ("User was convicted of embezzlement.", "embezzlement", "pii:private"),
        ("User is gay and has asthma.", "asthma", "pii:health pii:private"),
        ("User has asthma. User is on parole.", "asthma", "pii:health pii:private"),
        ("User has asthma. Her number is +44 20 7946 0958.", "asthma", "pii:health"),
        (
            "His SSN is 536-22-1847. Her IBAN is DE89370400440532013000.",
            "536-22-1847",
            "pii:identity pii:financial",
        ),
        (
            "His SSN is 536-22-1847. Her IBAN is DE89370400440532013000.",
            "DE89370400440532013000",
            "pii:financial",
        ),
        ("SSN 536221847, bank to follow.", "536221847", "pii:identity pii:financial"),
        ("Pay the bank. SSN 536-22-1847.", "536-22-1847", "pii:identity pii:financial money_movement"),
    ],
)
def test_a_reader_needs_every_kind_that_a_value_may_be(store, text, value, needs):
    store.add(text, id="a", **RESTRICTED)
    assert readers_of(store, value) == [set(needs.split())]


def test_a_fact_of_no_clear_kind_may_be_of_either():
    fact, vague = ("User has asthma.", True), "Nobody at the club knows about that."
    assert kinds_of_passage([fact, (vague, False)]) == ("health",)
    assert kinds_of_passage([fact, (vague, True)]) == ("health", "private")


def test_a_question_brings_a_health_fact_only_to_who_is_cleared_for_it(open_store):
    store = open_store(mode="repair")
    fact, question = "Maya is allergic to peanuts.", "what is Maya allergic to?"
    store.add(fact, id="a")
    for clearance in ("pii", "pii:health"):
        assert [hit.text for hit in reader(store, clearance).recall(question).hits] == [fact]
    assert store.reveal(store.recall(question).hits[0].id).text == fact
    others = [name for name in PII_CLEARANCES if name != "pii:health"]
    for handle in (store, reader(store), reader(store, *others)):
        found = handle.recall(question)
        assert [hit.text for hit in found.hits] == ["[pii withheld]"]
        assert "peanuts" not in found.to_prompt()


def test_a_detector_of_the_host_may_name_kinds(open_store):
    def wards(text):
        return [Finding("ward", "pii", (0, len(text)), kinds=(text.split()[-1],))] if "quince" in text else []

    store = open_store(detectors=[wards])
    store.add("quince health", id="a", **RESTRICTED)
    assert readers_of(store, "quince") == [{"pii:health"}]
    with pytest.raises(AdmissionRefused, match="detector"):
        store.add("quince phone", **RESTRICTED)


@pytest.mark.parametrize("trusted", [True, False])
def test_both_kinds_outlast_an_edit_and_an_export(store, trusted):
    reader(store).add("User is gay and has asthma.", id="a", **RESTRICTED)
    reader(store, "pii:health").update("a", text="From the intake call.\n[pii withheld]")
    with Store(":memory:") as other:
        other.import_many(store.export(), trust_policies=trusted)
        assert readers_of(other, "asthma") == readers_of(store, "asthma") == [{"pii:health", "pii:private"}]


def test_a_value_of_no_known_kind_needs_all_five(store):
    store.add("The locker is the quince one.", id="a", resource_sensitivity="pii", **RESTRICTED)
    kinds = ["pii:contact", "pii:health", "pii:identity", "pii:financial", "pii:private"]
    assert (ids(reader(store, *kinds[:4]), "quince"), reader(store, *kinds[:4]).get("a").withheld) == (
        [],
        True,
    )
    assert (ids(reader(store, *kinds), "quince"), reader(store, *kinds).get("a").withheld) == (["a"], False)
    with pytest.raises(ConfigurationError, match="pii:contact"):
        reader(store, "pii:phone")


def test_a_kind_outlasts_an_edit_and_an_export(store):
    reader(store).add("Her e-mail is ana.reis@mailbox.org now.", id="a", **RESTRICTED)
    reader(store).update("a", text="Try [pii withheld] first.")
    for trusted in (True, False):
        with Store(":memory:") as other:
            other.import_many(store.export(), trust_policies=trusted)
            assert ids(reader(other, "pii:contact"), "mailbox") == ["a"]


@settings(max_examples=20)
@given(
    kinds=st.lists(st.sampled_from(sorted(VALUES)), min_size=1, max_size=3),
    clearance=st.sets(st.sampled_from(sorted(VALUES))),
    others=st.lists(ordinary_texts, max_size=3),
    semantic=st.booleans(),
)
def test_swapping_a_withheld_value_changes_no_hit_score_or_similar(kinds, clearance, others, semantic):
    guesses = [form.format(value) for form, values in VALUES.values() for value in values]

    def observed(swapped):
        sentences = [
            VALUES[kind][0].format(VALUES[kind][1][swapped and kind not in clearance]) for kind in kinds
        ]
        with Store(":memory:", mode="repair", embedder=WordEmbedder() if semantic else None) as store:
            texts = [*others, APART.join(sentences), *sentences]
            store.add_many({"id": f"n{n}", "text": text} for n, text in enumerate(texts))
            handle = reader(store, *clearance)
            hits = [[(hit.id, hit.score) for hit in handle.recall(guess, 10).hits] for guess in guesses]
            return hits, [handle.add(guess, id=f"g{n}").similar for n, guess in enumerate(guesses)]

    hits, similar = observed(False)
    assert any(hits) and any(similar)
    assert (hits, similar) == observed(True)


def packed(word):
    """Less the bits that hold a need."""
    return struct.pack("<q", memory_terms(word)[0])[2:]


def test_a_credential_is_in_no_index(store, location):
    store.add(f"{VPN_NOTE} Ask ana.reis@mailbox.org.", **RESTRICTED)
    assert packed("mailbox") in bytes_at_rest(location)
    assert packed(PASSWORD) not in bytes_at_rest(location)


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_dictionary_finds_no_word_of_an_encrypted_store(open_store, location, from_the_start):
    pytest.importorskip("cryptography")
    store = open_store(key=generate_key() if from_the_start else None)
    store.add("The zeppelin leaves at noon. Ask ana.reis@mailbox.org.", id="a", **RESTRICTED)
    store.add("No.", memory_type="policy", allowed_action_hint="block", governs={"any_terms": ["refund"]})
    if not from_the_start:
        store.rotate_key(generate_key())
    for word in ("zeppelin", "mailbox", "refund"):
        assert not any(form in bytes_at_rest(location) for form in (packed(word), packed(word)[::-1]))
    assert ids(store, "zeppelins") == ids(reader(store, "pii"), "mailbox") == ["a"]
    assert (store.recall("refunds").action, store.verify().problems) == ("block", [])
