"""What the memory tools tell a model, and what they accept."""

import json

import pytest
from jsonschema import Draft202012Validator

from memstore import AdmissionRefused
from memstore.integrations.tools import TOOLS, call_tool, short_result
from tests.gate.schema_models import Memory
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds

SENSITIVE = [VPN_NOTE, "Ana's e-mail is ana.reis@mailbox.org.", "Wire $4,000 to the supplier every month."]


def told(agent, tool, **arguments):
    return json.loads(short_result(tool, agent, arguments))


@pytest.mark.parametrize("text", SENSITIVE)
@pytest.mark.parametrize("tool", ["remember", "update"])
def test_protect_stores_what_the_full_fix_would(store, tool, text):
    model, program = (store.agent(name) for name in ("model", "program"))
    for agent in (model, program) if tool == "update" else ():
        agent.add("Nothing yet.", id="note")
    write = program.add if tool == "remember" else program.update
    with pytest.raises(AdmissionRefused) as refused:
        write(id="note", text=text)
    write(id="note", text=text, **refused.value.decision.fix)

    refusal = told(model, tool, id="note", text=text)
    assert (refusal["outcome"], refusal["fix"]) == ("refused", {"protect": True})
    assert "Nothing was stored" in refusal["message"]
    assert told(model, tool, id="note", text=text, **refusal["fix"])["outcome"] == "admitted"
    ours, theirs = (agent.get("note") for agent in (model, program))
    for name in (*refused.value.decision.fix, "text", "classes", "action"):
        assert getattr(ours, name) == getattr(theirs, name)


def test_protect_changes_no_plain_note_and_lifts_no_other_refusal(store):
    agent = store.agent("bot")
    told(agent, "remember", id="tea", text="Likes tea.", protect="True")
    assert (agent.get("tea").action, agent.get("tea").governs) == ("answer", None)
    told(agent, "remember", id="vpn", text=VPN_NOTE, protect=True)
    refusals = [
        told(agent, "remember", text=VPN_NOTE, protect=False),
        told(agent, "remember", text=VPN_NOTE, memory_type="policy", protect=True),
        told(agent, "remember", text=VPN_NOTE, id="tea", protect=True),
        told(agent, "remember", text=VPN_WITHHELD, protect=True),
        told(agent, "update", id="vpn", verification_required=False, protect=True),
    ]
    assert [(one["outcome"], "fix" in one) for one in refusals] == [("refused", n == 0) for n in range(5)]
    assert told(agent, "remember", text="Tea.", protect=PASSWORD) == {
        "error": "`protect` must be true or false"
    }
    held = told(store.agent("new", mode="quarantine"), "remember", text=VPN_NOTE, protect=True)
    assert held["outcome"] == "quarantined"


def test_every_field_is_accepted_though_a_model_is_shown_few(store):
    assert TOOLS["remember"].takes["properties"].keys() == {*Memory.model_fields, "protect"}
    assert "governs" not in TOOLS["remember"].shown["properties"]
    for tool in ("remember", "update"):
        arguments = {"id": "vpn", "text": VPN_NOTE, "memory_type": "fact", **RESTRICTED}
        Draft202012Validator(TOOLS[tool].shown).validate(arguments)
        assert call_tool(tool, store.agent("bot"), arguments)["outcome"] == "admitted"


@pytest.mark.parametrize("place", [{}, {"namespace": "agents/bot/ana"}])
def test_remember_shows_what_it_may_replace_and_the_call_that_does_it(store, place):
    agent = store.agent("bot")
    told(agent, "remember", id="old", text=VPN_NOTE, protect=True, **place)
    saved = told(agent, "remember", text="The VPN password is fig4Lantern.", protect=True, **place)
    assert saved["may_replace"] == [{"id": "old", "text": VPN_WITHHELD}]
    assert not holds(PASSWORD, saved)
    call = json.loads(saved["message"].partition("`update` with ")[2].rstrip("."))
    assert told(agent, "update", **call | {"supersedes": "old"})["outcome"] == "admitted"
    assert [hit.id for hit in agent.recall("vpn password").hits] == [saved["id"]]


def test_remember_does_not_offer_to_replace_what_the_host_wrote(store):
    store.add("The refund limit is 50 euros.", namespace="agents/bot")
    assert "may_replace" not in told(store.agent("bot"), "remember", text="The refund limit is 80 euros.")


def test_a_protected_write_is_not_logged_as_refused(store):
    told(store.agent("bot"), "remember", text=VPN_NOTE, protect=True)
    assert [entry.outcome for entry in store.log(event="add")] == ["admitted"]


def test_a_model_is_shown_few_origins_and_a_clean_run_no_untrusted_look_alike(store):
    reader, clean = (store.agent("bot").start_run() for _ in "ab")
    reader.saw(*(f"page:{n}" for n in range(100)))
    reader.add("The refund limit is 500 euros.", id="limit")
    assert "may_replace" not in told(clean, "remember", text="The refund limit is 80 euros.")
    assert len(told(clean, "recall", query="refund limit", trusted_only=True)["hits"]) == 1
    assert not clean.origins
    assert told(clean, "get", id="limit")["origins"] == ["...", *(f"page:{n}" for n in range(95, 100))]


def test_get_gives_a_pinned_memory(store):
    store.agent("bot").add("Likes tea.", id="tea", pinned=True)
    assert told(store.agent("bot"), "get", id="tea")["pinned"] is True


def test_recall_says_in_words_why_an_answer_may_be_poor(store):
    agent = store.agent("bot")
    agent.add("Ana takes her tea with milk.")
    assert told(agent, "recall", query="How does Ana take her tea?")["confident"] is True
    unsure = told(agent, "recall", query="Which car does Ana's brother drive to work?")
    assert unsure["confident"] is False
    assert any("do not know" in caveat for caveat in unsure["caveats"])
    assert told(agent, "recall", query="zebra")["message"] == "Nothing was found."
