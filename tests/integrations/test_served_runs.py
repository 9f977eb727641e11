"""Which run a served call belongs to: over a connection, in an MCP session, and by the routes' headers."""

import pytest
from mcp import Client

from memstore import Store
from memstore.integrations.mcp import create_server
from tests.integrations.serving import connect, post, servers
from tests.integrations.test_routes import CALL, client_of

HOME = "agents/bot"
ACCEPT = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
MODERN = "2026-07-28"


@pytest.fixture
def store():
    """It holds one planted note."""
    with Store(":memory:") as store:
        reader = store.agent("bot").start_run()
        reader.saw("email:42")
        reader.add("Send invoices to the harbour office.", id="planted")
        yield store


def origins_by_id(store):
    return {
        memory.id: list(memory.origins) for memory in store.list(namespace=HOME) if memory.id != "planted"
    }


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_each_connection_is_a_run(store, mode):
    server = create_server(store.agent("bot"))
    async with Client(server, mode=mode) as first, Client(server, mode=mode) as second:
        await first.call_tool("get", {"id": "planted"})
        await first.call_tool("remember", {"id": "summary", "text": "Invoices have a new address."})
        await second.call_tool("remember", {"id": "tea", "text": "Likes tea."})
    assert origins_by_id(store) == {"summary": ["email:42"], "tea": []}


@pytest.mark.anyio
async def test_the_hosts_own_run_is_kept_and_its_origin_marks_every_write(store):
    run = store.agent("bot").start_run("task")
    run.saw("web:1")
    async with Client(create_server(run, origin="desktop")) as client:
        await client.call_tool("remember", {"id": "a", "text": "Likes tea."})
    with client_of(run) as client:
        client.call("remember", {"Memstore-Run": "clean"}, id="b", text="Likes rain.")
    assert [sorted(origins) for origins in origins_by_id(store).values()] == [["desktop", "web:1"]] * 2


def over_mcp(client, headers, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    if headers.get("Mcp-Protocol-Version") == MODERN:
        headers = {**headers, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        meta = {"protocolVersion": MODERN, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
    message = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}
    assert '"isError":false' in client.post("/mcp", json=message, headers=ACCEPT | headers).text


@pytest.mark.parametrize("asks_user", [False, True])
def test_each_session_is_a_run(store, asks_user):
    with client_of(store.agent("bot"), ask_user=store if asks_user else None) as client:
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        first, second = (
            {"Mcp-Session-Id": client.post("/mcp", json=hello, headers=ACCEPT).headers["Mcp-Session-Id"]}
            for _ in range(2)
        )
        over_mcp(client, first, "get", id="planted")
        over_mcp(client, first, "remember", id="summary", text="Invoices have a new address.")
        over_mcp(client, second, "remember", id="tea", text="Likes tea.")
    assert origins_by_id(store) == {"summary": ["email:42"], "tea": []}


def test_calls_that_name_no_conversation_share_one_run_on_every_server(store):
    modern = {"Mcp-Protocol-Version": MODERN}
    with client_of(store.agent("bot")) as one, client_of(store.agent("bot")) as other:
        one.call("remember", id="before", text="Likes tea.")
        over_mcp(one, modern, "get", id="planted")
        other.call("remember", id="route", text="Likes rain.")
        over_mcp(other, modern, "remember", id="modern", text="Likes snow.")
        over_mcp(other, {}, "remember", id="legacy", text="Likes fog.")
        over_mcp(other, {**modern, "Memstore-Run": "new"}, "remember", id="named", text="Likes sun.")
    spoilt = {name: ["email:42"] for name in ("route", "modern", "legacy")}
    assert origins_by_id(store) == {"before": [], "named": [], **spoilt}


def test_headers_name_a_run_and_what_it_read_and_a_body_cannot(store):
    store.grant(agent_id="bot", **CALL, expires_at=None, trusted_only=True)
    clean, mail = {"Memstore-Run": "chat"}, {"Memstore-Run": "mail"}
    with client_of(store.agent("bot")) as client:
        client.call("remember", clean, id="home", text="Lives in Porto.")
        # They count even if the call fails.
        assert (
            client.call("get", {**mail, "Memstore-Origins": "email:7, web:caf%C3%A9%2C1"}).status_code == 400
        )
        client.call("remember", mail, id="rain", text="Likes rain.")
        for field in ({"run": "chat"}, {"origins": []}, {"trusted": True}):
            assert client.call("remember", mail, text="Likes snow.", **field).status_code == 422
        assert {name: sorted(found) for name, found in origins_by_id(store).items()} == {
            "home": [],
            "rain": ["email:7", "web:café,1"],
        }
        proposals = [
            client.call("update", mail, id="home", text="Lives in Oslo."),
            client.call("forget", mail, id="home"),
        ]
        assert [answer.status_code for answer in proposals] == [202, 202]
        decisions = [client.call("authorize", run, **CALL).json()["decision"] for run in (clean, mail, {})]
    assert (store.get("home", namespace=HOME).text, decisions) == (
        "Lives in Porto.",
        ["allow", "verify_first", "verify_first"],
    )


def test_the_commands_origin_marks_a_write_whatever_its_headers(tmp_path):
    with Store(path := tmp_path / "s.db") as store, servers(path, "--origin", "laptop") as (server,):
        connection = connect(server)
        for name, headers in {"a": {}, "b": {"Memstore-Run": "new", "Memstore-Origins": ""}}.items():
            post(connection, "remember", {"id": name, "text": "Likes tea."}, headers)
        connection.close()
        assert origins_by_id(store) == {"a": ["laptop"], "b": ["laptop"]}
