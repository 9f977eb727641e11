import pytest

from memstore import InvalidInput

ADDRESS = "ana.reis@mailbox.org"
NOTE = f"Ana's e-mail is {ADDRESS}. Her IBAN is DE89 3704 0044 0532 0130 00."
WITHHELD = "Ana's e-mail is [pii withheld]. Her IBAN is [pii withheld 2]."


@pytest.mark.parametrize("mode", ["repair", "shadow"])
def test_the_viewer_withholds_and_logs_nothing(open_store, mode):
    store = open_store(mode=mode)
    store.add(NOTE, id="ana")
    entries, viewer = len(store.log()), store.viewer
    read = [viewer.get("ana"), *viewer.list(), *viewer.history("ana"), *viewer.recall("Ana's e-mail").hits]
    assert [memory.text for memory in read] == [WITHHELD] * 4
    assert len(store.log()) == entries


@pytest.mark.parametrize("mode", ["repair", "shadow"])
@pytest.mark.parametrize("clearance", [[], ["pii:contact"], ["pii"]])
@pytest.mark.parametrize("query", ["mailbox", "Ana's e-mail"])
def test_a_preview_is_the_agents_recall_without_its_values(open_store, mode, clearance, query):
    store = open_store(mode=mode)
    aide = store.agent("aide", clearance=clearance)
    aide.add(NOTE)
    aide.add(NOTE + " She is the lead.", pinned=True)
    store.add(NOTE, namespace="/", memory_type="policy", governs={"any_terms": ["mailbox", "e-mail"]})
    before = store.log()[0].seq

    preview = store.viewer.recall_as(aide, query)

    (entry,) = (entry for entry in store.log() if entry.seq > before)
    assert (entry.event, entry.actor, entry.detail["agent_id"]) == ("preview", "host", "aide")
    assert "mailbox" not in str([entry, preview.to_dict(), preview.to_prompt()])

    def outline(found):
        groups = (found.hits, found.pinned, found.policies)
        hits = [[(hit.id, hit.score, hit.action, hit.withheld) for hit in group] for group in groups]
        return found.action, found.reasons, hits

    assert preview.pinned and preview.policies
    assert outline(preview) == outline(aide.recall(query))


def test_a_preview_needs_an_agent(store):
    with pytest.raises(InvalidInput, match="agent handle"):
        store.viewer.recall_as(store, "anything")


def test_other_text_is_withheld_by_the_stores_own_rules(store):
    assert store.viewer.withhold(f"to {ADDRESS}") == "to [pii withheld]"
    assert store.viewer.classes()[:2] == ("credential", "pii")


def test_the_log_lists_what_only_shadow_let_in(open_store):
    store = open_store(mode="shadow")
    store.add(NOTE, id="ana")
    with store.attributed(reason='"would_be":"refused"'):
        store.add("Stand-up is at 09:30.")
    assert [entry.memory_id for entry in store.log(would_be="refused")] == ["ana"]
    assert store.log(would_be="quarantined") == store.log(would_be="%") == []
