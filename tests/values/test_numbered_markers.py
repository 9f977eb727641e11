"""Markers have numbers, so an edit can move each of them anywhere, by every way in."""

import asyncio
import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from memstore import Gate, InvalidMemory, Store
from memstore.cli import cli
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds, rival_secrets, secrets

FIRST, SECOND = "[credential withheld]", "[credential withheld 2]"
OLD, NEW = "fig4Lantern", "Otter-42-Brick"
NS = ("users", "u1")
ANY_MARKER = re.compile(r"\[\w+ withheld(?: \d+)?\]")


def test_numbers_count_what_this_reader_sees_across_fields(store):
    text = "Mail ana.reis@mailbox.org, IBAN DE89 3704 0044 0532 0130 00, or ana.reis@mailbox.org."
    aide = store.agent("aide", namespace="default", clearance=["pii:contact"])
    aide.add(text, id="a", metadata={"password": PASSWORD, "mail": "bob.doe@mailhaven.net"}, **RESTRICTED)
    shown = store.get("a")
    assert shown.text == "Mail [pii withheld], IBAN [pii withheld 2], or [pii withheld 3]."
    assert shown.metadata == {"password": FIRST, "mail": "[pii withheld 4]"}
    assert ANY_MARKER.findall(aide.get("a").text) == ["[pii withheld]"]
    aide.update("a", text="IBAN [pii withheld]")
    assert store.reveal("a").text == "IBAN DE89 3704 0044 0532 0130 00"


def test_a_marker_that_is_stored_as_text_keeps_its_number(store):
    bot = store.agent("bot", namespace="default", mode="repair")
    bot.add(f"We were told {FIRST} once. {VPN_NOTE}", id="a")
    assert bot.get("a").text == f"We were told {FIRST} once. The VPN password is {SECOND}."
    bot.update("a", text=f"It is {SECOND}, not {FIRST}.")
    assert store.reveal("a").text == f"It is {PASSWORD}, not {FIRST}."


def test_a_number_that_is_moved_stays_a_number_where_it_can(store):
    store.add("Locker.", id="a", metadata={"pin": 482193}, **RESTRICTED)
    store.update("a", metadata={"old": [FIRST]})
    assert store.reveal("a").metadata == {"old": [482193]}
    store.update("a", text=FIRST, metadata=None)
    assert (store.reveal("a").text, store.get("a").text) == ("482193", FIRST)


@pytest.mark.parametrize(
    "change",
    [
        {"governs": {"any_terms": [FIRST]}},
        {"memory_type": FIRST},
        {"metadata": {FIRST: 1}},
    ],
)
def test_a_value_cannot_be_moved_to_where_the_store_would_act_on_it(store, change):
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    with pytest.raises(InvalidMemory, match="marker"):
        store.update("a", text="Moved.", **change)


SLIPS = [
    *("[credential witheld]", "[credental withheld]", "[credentail witheld 1]", "[credential withheld"),
    *("[Credential Withheld]", "credential withheld", "(credential withheld)", "[credential\nwithheld]"),
    *("%5Bcredential%20withheld%5D", r"\[credential withheld\]", "[credential withheld #1]", "[credential]"),
    *("[credential withheld 1]", SECOND, "[pii withheld]", "[password withheld]", "[credential redacted]"),
    *(
        "[REDACTED]",
        "<hidden>",
        "{{secret}}",
        "[contraseña oculta]",
        "[凭据已隐藏]",
        "(redacted)",
        "REDACTED",
    ),
    *("********", "***", "(unchanged)", "password withheld", "[...]", f"{FIRST} or {FIRST}"),
]


@pytest.mark.parametrize("slip", SLIPS)
def test_anything_like_a_marker_in_its_place_is_an_error(slip):
    with Store(":memory:") as store:
        store.add(VPN_NOTE, id="text", **RESTRICTED)
        store.add("Login.", id="key", metadata={"password": PASSWORD}, **RESTRICTED)
        with pytest.raises(InvalidMemory, match="marker"):
            store.update("text", text=VPN_WITHHELD.replace(FIRST, slip))
        with pytest.raises(InvalidMemory, match="marker"):
            store.update("key", metadata={"password": slip})
        assert [memory.version for memory in store.list()] == [1, 1]


@pytest.mark.parametrize(
    "text",
    [
        f"The VPN password is {NEW}.",
        "The VPN password is hidden in the safe.",
        "The VPN password is [here](https://wiki.acme.dev/vpn).",
        "- [x] Drop the VPN\n- [ ] Tell the team [soon]\nA letter from [name withheld].",
    ],
)
def test_a_value_can_be_replaced_or_removed(store, text):
    store.add(f"{VPN_NOTE}\nA letter from [name withheld].", id="a", **RESTRICTED)
    store.update("a", text=text)
    assert store.reveal("a").text == text


@pytest.mark.parametrize("kept", [["staging"], ["staging", "prod"]])
def test_a_writer_who_removes_a_line_and_counts_again_is_refused(store, kept):
    store.add(
        "\n".join(f"{name} password: {name[:3]}7Kettle" for name in ["dev", *kept]), id="a", **RESTRICTED
    )
    lines = [f"{name} password: {marker}" for name, marker in zip(kept, (FIRST, SECOND), strict=False)]
    with pytest.raises(InvalidMemory, match="line was removed"):
        store.update("a", text="\n".join(lines))


def test_an_edit_that_changes_the_numbers_says_so(store):
    tool = pytest.importorskip("memstore.integrations.anthropic").GatedMemoryTool(
        store.agent("bot", mode="repair")
    )
    file = {"path": "/memories/notes.md"}
    tool.call({"command": "create", "file_text": f"{VPN_NOTE}\n", **file})
    insert = {"command": "insert", "insert_text": f"The old password was {OLD}.", **file}
    assert "other numbers" not in tool.call({**insert, "insert_line": 1})
    assert "other numbers" in tool.call({**insert, "insert_line": 0})


def test_a_command_moves_a_value_and_refuses_a_slip(tmp_path):
    with Store(db := str(tmp_path / "a.db")) as store:
        store.add(f"The password is {PASSWORD}. The old password was {OLD}.", id="a", **RESTRICTED)
        for marker, code in (("[credential witheld 2]", 2), (SECOND, 0)):
            result = CliRunner().invoke(cli, ["update", "a", "--db", db, "--text", f"It is {marker}."])
            assert result.exit_code == code
        assert store.reveal("a").text == f"It is {OLD}."


def test_an_mcp_client_moves_a_value_and_is_told_of_a_slip_and_of_new_numbers(store):
    mcp = pytest.importorskip("mcp")
    from memstore.integrations.mcp import create_server

    bot = store.agent("bot", namespace="default")
    bot.add(f"The password is {PASSWORD}. The old password was {OLD}.", id="a", **RESTRICTED)

    async def update(marker):
        async with mcp.Client(create_server(bot)) as client:
            return await client.call_tool("update", {"id": "a", "text": f"It is {marker}."})

    assert asyncio.run(update("[credential hidden 2]")).is_error
    assert "other numbers" in asyncio.run(update(SECOND)).content[0].text
    assert store.reveal("a").text == f"It is {OLD}."


def test_a_second_edit_from_one_read_moves_no_value(store):
    store.add("Logins.", id="a", metadata={"vpn_password": None, "password": PASSWORD}, **RESTRICTED)
    read = store.get("a").metadata | {"vpn_password": OLD}
    store.update("a", metadata=read)
    with pytest.raises(InvalidMemory, match="read the memory again"):
        store.update("a", metadata=read | {"owner": "Bo"})
    assert store.reveal("a").metadata == {"vpn_password": OLD, "password": PASSWORD}
    store.update("a", metadata={"password": FIRST}, expected_version=2)  # now the move is meant
    assert store.reveal("a").metadata == {"password": OLD}


@pytest.fixture(params=["gated", "guarded"])
def items(request, store):
    """A LangGraph store that holds two passwords, and a function that reads what is really there."""
    langgraph = pytest.importorskip("memstore.integrations.langgraph")
    from langgraph.store.memory import InMemoryStore

    value = {"password": PASSWORD, "old_password": OLD}
    if request.param == "gated":
        gated = langgraph.GatedStore(store.agent("bot", mode="repair"))
        gated.put(NS, "k", value)
        return gated, lambda: next(store.export())["metadata"]
    (inner := InMemoryStore()).put(NS, "k", value)
    return langgraph.GuardedStore(inner), lambda: inner.get(NS, "k").value


def test_a_marker_set_under_another_key_moves_its_value(items):
    graph_store, real = items
    graph_store.put(NS, "k", {"old_password": graph_store.get(NS, "k").value["password"]})
    assert real() == {"old_password": PASSWORD}


@pytest.mark.parametrize("slip", [None, "[credential witheld]", "[REDACTED]", "[secret]"])
def test_a_put_with_a_copied_or_damaged_marker_changes_nothing(items, slip):
    graph_store, real = items
    value = graph_store.get(NS, "k").value
    with pytest.raises(InvalidMemory, match="marker"):
        graph_store.put(NS, "k", value | {"old_password": slip or value["password"]})
    assert real() == {"password": PASSWORD, "old_password": OLD}


def test_the_order_of_keys_moves_no_value_however_often_it_is_put(items):
    graph_store, real = items
    value = dict(reversed(graph_store.get(NS, "k").value.items()))
    for _ in range(2):
        graph_store.put(NS, "k", value)
        assert real() == {"password": PASSWORD, "old_password": OLD}


def test_another_store_may_return_its_keys_in_any_order():
    stored = {"password": PASSWORD, "db": {"password": OLD}, "b@mailhaven.net": 1, "a@mailhaven.net": 2}
    shown = Gate().screen_read(stored)
    assert Gate().screen_write(shown, previous=json.loads(json.dumps(stored, sort_keys=True))) == stored


def test_each_item_of_a_list_of_results_has_its_own_numbers():
    rows = [{"password": PASSWORD}, {"password": OLD}]
    assert Gate().screen_read(rows) == [{"password": FIRST}] * 2


@st.composite
def rearrangements(draw, count):
    """Some of so many things, in any order, each sent to a field."""
    kept = draw(st.permutations(range(count)))[draw(st.integers(0, 2)) :]
    return [(at, draw(st.sampled_from(["text", "source", "list", "key"]))) for at in kept]


def arranged(things, moves):
    to = {
        field: [things[at] for at, sent in moves if sent == field]
        for field in ("text", "source", "list", "key")
    }
    return {
        "text": " or ".join(["Note", *to["text"]]),
        "source": ", ".join(["chat", *to["source"]]),
        "metadata": {"list": to["list"], **dict(zip("abcdef", to["key"], strict=False))},
    }


@given(st.lists(secrets, min_size=2, max_size=4), st.data())
def test_each_value_goes_where_its_marker_goes(held, data):
    with Store(":memory:") as store:
        bot = store.agent("bot", namespace="default")
        *lines, last = (secret.sentence for secret in held)
        bot.add("\n".join(lines), id="a", metadata={"note": last}, **RESTRICTED)
        memory = bot.get("a")
        markers = ANY_MARKER.findall(f"{memory.text} {memory.metadata}")
        assert len(set(markers)) == len(markers) == len(held)
        moves = data.draw(rearrangements(len(held)))
        bot.update("a", **arranged(markers, moves))
        real = store.reveal("a").to_dict()
        assert real | arranged([secret.value for secret in held], moves) == real
        assert not any(holds(secret.value, bot.get("a"), store.history("a")) for secret in held)


@given(rival_secrets, rearrangements(2), st.booleans())
def test_no_number_or_outcome_tells_whether_two_values_are_equal(rivals, moves, as_keys):
    def seen(secret, guess):
        with Store(":memory:") as store:
            bot = store.agent("bot", namespace="default")
            place = (lambda one: {one.sentence: 1}) if as_keys else (lambda one: one.sentence)
            bot.add("Note", id="a", metadata={"one": place(secret)}, **RESTRICTED)
            bot.update("a", metadata=bot.get("a").metadata | {"two": place(guess)})
            before = bot.get("a").metadata
            if as_keys:
                decision = bot.update("a", metadata={"one": before["one"] | before["two"]})
            else:
                decision = bot.update("a", **arranged(ANY_MARKER.findall(str(before)), moves))
            after = bot.get("a")
            return before, decision.to_dict(), after.text, after.source, after.metadata, after.version

    right, wrong = rivals
    assert seen(right, right) == seen(wrong, right)
