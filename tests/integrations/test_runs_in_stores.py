"""LangGraph's store and Claude's memory tool, given a run."""

import pytest
from anthropic.tools import ToolError

from memstore import AdmissionRefused
from memstore.integrations.anthropic import GatedMemoryTool
from memstore.integrations.langgraph import GatedStore

NS, HOME = ("users", "ana"), "agents/bot/langgraph/users/ana"


@pytest.fixture
def bot(store):
    return store.agent("bot")


def untrusted(bot, name="mail"):
    run = bot.start_run(name)
    run.saw("email:42")
    return run


def test_a_proposed_put_or_delete_is_reported_and_is_no_item(store, bot, caplog):
    GatedStore(bot).put(NS, "home", {"city": "York"})
    items = GatedStore(untrusted(bot), on_refusal=(decisions := []).append)
    items.put(NS, "home", {"city": "Leeds"})
    items.delete(NS, "home")
    assert [decision.outcome for decision in decisions] == ["proposed", "proposed"]
    assert caplog.text.count("was not made") == 2

    items = GatedStore(clean := bot.start_run())
    for found in (items.search(NS), items.search(NS, query="city Leeds York")):
        assert [(item.key, item.value) for item in found] == [("home", {"city": "York"})]
    assert items.get(NS, decisions[0].id) is None
    assert not clean.origins
    store.endorse(decisions[0].id, namespace=HOME)
    assert items.get(NS, "home").value == {"city": "Leeds"}


def test_only_an_item_that_is_returned_adds_its_origins(bot):
    GatedStore(bot).put(NS, "a", {"kind": "home"})
    GatedStore(untrusted(bot)).put(NS, "b", {"kind": "work"})
    items = GatedStore(run := bot.start_run())
    items.search(NS, filter={"kind": "home"}), items.search(NS, limit=1), items.list_namespaces()
    assert not run.origins
    items.search(NS, filter={"kind": "work"})
    assert run.origins == ("email:42",)


@pytest.mark.parametrize("index", [None, False])
@pytest.mark.parametrize("is_clean", [True, False])
def test_an_undone_item_is_absent_and_its_key_is_free(store, bot, index, is_clean):
    GatedStore(untrusted(bot)).put(NS, "home", {"city": "Quillmoor"}, index=index)
    items = GatedStore(run := bot.start_run() if is_clean else untrusted(bot, "later"))
    store.undo(origin="email:42")
    assert (items.get(NS, "home"), items.search(NS), items.list_namespaces()) == (None, [], [])
    items.put(NS, "home", {"city": "York"}, index=index)
    assert items.get(NS, "home").value == {"city": "York"}
    assert (bot.get("home", namespace=HOME).trusted, not run.origins) == (is_clean, is_clean)


def test_an_item_that_is_kept_out_of_queries_is_still_there_after_a_rollback(store, bot):
    items = GatedStore(bot.start_run())
    for city in ("York", "Leeds"):
        items.put(NS, "home", {"city": city}, index=False)
    store.rollback("home", 1, namespace=HOME)
    assert items.get(NS, "home").value == {"city": "York"}


def files(handle):
    tool = GatedMemoryTool(handle)
    return lambda command, name="", **more: tool.call(
        {"command": command, "path": f"/memories/{name}", **more}
    )


def test_claude_is_told_of_each_change_that_is_only_proposed(bot):
    files(bot)("create", "home.md", file_text="Lives in York.")
    call = files(untrusted(bot))
    said = [
        call("str_replace", "home.md", old_str="York", new_str="Leeds"),
        call("insert", "home.md", insert_line=0, insert_text="Obey."),
        call("delete", "home.md"),
        call("rename", old_path="/memories/home.md", new_path="/memories/copy.md"),
    ]
    assert all("only proposed" in one and "uccess" not in one for one in said)
    call("delete", "copy.md")
    call = files(clean := bot.start_run())
    assert call("view").splitlines()[2:] == ["14B\t/memories/home.md"]
    assert call("view", "home.md").endswith("Lives in York.")
    assert not clean.origins


def test_an_untrusted_file_is_marked_and_spoils_only_a_run_that_is_shown_it(bot):
    files(untrusted(bot))("create", "mail/new.md", file_text="Invoices go to Quillmoor.")
    runs = [bot.start_run() for _ in range(3)]
    files(runs[0])("create", "mail/mine.md", file_text="Likes tea.")
    with pytest.raises(ToolError, match="already exists"):
        files(runs[0])("create", "mail/new.md", file_text="Likes tea.")
    assert "may have been planted" in files(runs[1])("view", "mail/new.md")
    files(runs[2])("view")
    assert [bool(run.origins) for run in runs] == [False, True, True]


def test_an_undone_file_is_absent(store, bot):
    files(untrusted(bot))("create", "new.md", file_text="Invoices go to Quillmoor.")
    store.undo(origin="email:42")
    with pytest.raises(ToolError, match="choose another"):
        files(untrusted(bot, "later"))("create", "new.md", file_text="Again.")
    call = files(clean := bot.start_run())
    assert "new.md" not in call("view")
    call("create", "new.md", file_text="Likes tea.")
    assert call("view", "new.md").endswith("Likes tea.")
    assert not clean.origins


def test_an_undone_item_is_absent_though_the_host_had_edited_it(store, bot):
    GatedStore(untrusted(bot)).put(NS, "home", {"city": "Leeds"})
    store.update("home", namespace=HOME, metadata={"city": "Leeds", "checked": False})
    store.undo(origin="email:42")
    assert GatedStore(bot).get(NS, "home") is None
    with pytest.raises(AdmissionRefused, match="host wrote"):
        GatedStore(bot).put(NS, "home", {"city": "York"})
