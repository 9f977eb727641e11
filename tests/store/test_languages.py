import os

import pytest

from memstore import ConfigurationError, InvalidInput, Store


def found(store, query):
    return [hit.id for hit in store.recall(query).hits]


def block(store, *terms):
    policy = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": list(terms)}}
    store.add("Not by chat.", id="rule", **policy)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("пятница", "Встреча в пятницу."),
        ("كتب", "كَتَبَ الولد"),
        ("lodz", "The office in Łódź"),
        ("retry", "See RetryPolicy."),
        ("retrypolicy", "See RetryPolicy."),
    ],
)
def test_found_with_no_setting(store, query, text):
    store.add_many([{"id": "note", "text": text}, {"id": "other", "text": "Что-то в другом роде"}])
    assert found(store, query) == ["note"]


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("возврат", "возврата"),
        ("возврат", "оформитьВозвраты"),
        ("استرداد", "بالاسترداد"),
        ("Überweisung", "Ueberweisungen"),
        ("devolução", "devolucoes"),
        ("refund", "issueRefunds"),
    ],
)
def test_an_inflected_word_is_blocked_in_a_query_and_in_a_call(store, term, said):
    store.configure(languages=["de", "pt"])
    block(store, term)
    assert store.recall(said).action == "block"
    assert store.recall("погода").action is None

    def decision(action):
        call = {"agent_id": "bot", "action_type": action, "target_resource": "shop", "recipient": "self"}
        return store.authorize({**call, "scope": "once"}, namespace="default").decision

    assert (decision(said), decision("weather")) == ("block", "verify_first")


def test_configure_reindexes_notes_and_policies_for_every_handle(open_store):
    store, other = open_store(), open_store()
    store.add("Zwei Häuser am Fluss", id="note")
    block(store, "Kündigung")
    assert (found(other, "Haus"), other.recall("Kündigungen").action) == ([], None)
    store.configure(languages=["de"])
    assert other.configuration()["languages"] == ["de"]
    assert (found(other, "Haus"), other.recall("Kündigungen").action) == (["note"], "block")
    other.add("Alte Bücher", id="later")
    assert found(store, "Buch") == ["later"]
    assert store.verify().ok
    store.configure(languages=[])
    assert (found(other, "Haus"), found(other, "Häuser")) == ([], ["note"])


def test_languages_are_saved_and_must_match(open_store):
    key = os.urandom(32)
    open_store(languages=["pt", "de"], key=key).add("Os cartões chegaram", id="note")
    for same in (None, ["de", "pt-BR", "en"]):
        assert found(open_store(languages=same, key=key), "cartão") == ["note"]
    for different in ([], ["de"]):
        with pytest.raises(ConfigurationError, match="other languages"):
            open_store(languages=different, key=key)


def test_an_unknown_language_makes_no_store(tmp_path):
    with pytest.raises(InvalidInput, match="unknown language 'klingon'"):
        Store(tmp_path / "store.db", languages=["klingon"])
    assert not list(tmp_path.iterdir())


def test_a_policy_with_no_terms_counts_words_and_not_their_stems(store):
    store.configure(languages=["de"])
    store.add(
        "RetryPolicy: alte Bücher bleiben", id="rule", memory_type="policy", allowed_action_hint="block"
    )
    assert store.recall("RetryPolicy").governed_by == []
    assert store.recall("Bücher Buch Büchern").governed_by == []
    assert store.recall("Wo bleiben die alten Bücher?").governed_by == ["rule"]
