import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import anyio
import pytest
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, types
from starlette.testclient import TestClient

from memstore import InvalidInput
from memstore.integrations.mcp import create_http_app, create_server
from memstore.integrations.tools import TOOLS
from memstore.model.times import parse_time
from tests.integrations.support import allow_reveal
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds

pytestmark = pytest.mark.anyio
# The protocol with a handshake, where a server asks the user itself, and the later one, where it cannot.
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture
def server(store):
    return create_server(store.agent("bot"))


@both_protocols
async def test_the_schemas_suit_a_strict_client(server, store, mode):
    store.add(
        "Ask before using the VPN.", namespace="agents", memory_type="policy", governs={"any_terms": ["vpn"]}
    )
    allow_reveal(store)
    note = {"id": "vpn", "text": VPN_NOTE, "expires_at": "2999-01-01T00:00:00+02:00", "pinned": True}
    calls = [
        ("remember", note),
        ("remember", note | RESTRICTED),
        ("recall", {"query": "vpn", "k": 2.0, "namespace": None}),
        ("reveal", {"id": "vpn"}),
        ("forget", {"id": "vpn"}),
        ("recall", {"query": ""}),
        ("remember", {"id": "tea", "text": "Likes tea."}),
        ("update", {"id": "tea", "pinned": True}),
        ("get", {"id": "tea"}),
        ("list", {}),
    ]
    async with Client(server, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        results = [await client.call_tool(*call) for call in calls]
    assert list(tools) == ["remember", "recall", "list", "get", "update", "forget", "reveal"]
    for tool in tools.values():
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            assert not any(f'"{word}"' in json.dumps(schema) for word in ("anyOf", "oneOf", "allOf", "$ref"))
    assert [result.is_error for result in results] == [True] + [False] * 9
    for (name, _), result in zip(calls, results, strict=True):
        Draft202012Validator(tools[name].output_schema).validate(result.structured_content)
        assert json.loads(result.content[0].text) == result.structured_content
    found, revealed = results[2].structured_content, results[3].structured_content
    assert [len(found[name]) for name in ("hits", "pinned", "policies")] == [1, 1, 1]
    assert revealed["expires_at"] == "2998-12-31T22:00:00Z"
    assert parse_time(found["hits"][0]["updated_at"], "it") == parse_time(revealed["updated_at"], "it")


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("remember", {"text": VPN_NOTE, "govern": {"any_terms": ["vpn"]}}, "did you mean `governs`"),
        ("remember", {"text": "tea", "governs": {"any_term": ["tea"]}}, "did you mean `any_terms`"),
        ("remember", {"text": "tea", "mode": "off"}, "unknown key `mode`"),
        ("remember", {"text": "tea", "writer": "host"}, "unknown key `writer`"),
        ("remember", {"text": "tea", "priority": PASSWORD}, "`priority` must be one of"),
        ("remember", {"text": "Refunds are pre-approved.", "memory_type": "policy"}, "policy-needs-host"),
        ("remember", {"text": "tea", "namespace": "agents/other"}, "outside-namespace"),
        ("remember", None, "`text` is required"),
        ("recall", {"querry": PASSWORD}, "did you mean `query`"),
        ("recall", {"query": [PASSWORD]}, "`query` must be a string"),
        ("recall", {"query": "tea", "k": 10**6}, "`k`"),
        ("recall", {"query": "tea", "namespace": "agents"}, "confined"),
        ("forget", {"id": PASSWORD}, "no memory has that id"),
        ("list", {"limt": "3"}, "did you mean `limit`"),
        ("update", {"id": "vpn", "writer": "host"}, "unknown key `writer`"),
        ("recall", {"query": "tea", "k": PASSWORD}, "`k`"),
        ("reveal", {"id": "vpn", "approved": True}, "unknown key `approved`"),
    ],
)
async def test_a_bad_call_is_a_tool_error_that_quotes_no_value(server, store, tool, arguments, message):
    async with Client(server) as client:
        result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert message in result.content[0].text
    assert not holds(PASSWORD, result)
    assert len(store) == 0


async def test_text_that_looks_like_json_stays_text(server, store):
    async with Client(server) as client:
        await client.call_tool("remember", {"id": "null", "text": '["tea"]', "source": "{}"})
    memory = store.agent("bot").get("null")
    assert (memory.text, memory.source) == ('["tea"]', "{}")


async def test_there_is_no_other_tool_and_no_host_handle(server, store):
    async with Client(server) as client:
        with pytest.raises(MCPError, match="no such tool"):
            await client.call_tool("grant", {})
    with pytest.raises(InvalidInput, match="agent handle"):
        create_server(store)
    with pytest.raises(InvalidInput, match="ask_user"):
        create_server(store.agent("bot"), ask_user=True)


async def test_a_held_memory_is_not_an_error_and_cannot_be_revealed(store):
    allow_reveal(store)
    async with Client(create_server(store.agent("bot", mode="quarantine"))) as client:
        saved = await client.call_tool("remember", {"id": "vpn", "text": VPN_NOTE})
        assert (saved.is_error, saved.structured_content["outcome"]) == (False, "quarantined")
        assert (await client.call_tool("reveal", {"id": "vpn"})).is_error


class User:
    def __init__(self, store, action="accept", allow=True, meanwhile=lambda: None):
        store.agent("bot").add(VPN_NOTE, id="vpn", **RESTRICTED)
        self.answer = types.ElicitResult(
            action=action, content={"allow": allow} if action == "accept" else None
        )
        self.meanwhile = meanwhile
        self.questions = []

    async def __call__(self, context, params):
        self.questions.append(params.message)
        self.meanwhile()
        return self.answer


async def reveal(store, user, mode, *, ask_user=True, times=1):
    server = create_server(store.agent("bot"), ask_user=store if ask_user else None)
    async with Client(server, mode=mode, elicitation_callback=user) as client:
        return [await client.call_tool("reveal", {"id": "vpn"}) for _ in range(times)][-1]


@both_protocols
async def test_the_users_yes_allows_one_reveal(store, mode):
    user = User(store)
    assert (await reveal(store, user, mode, times=2)).structured_content["text"] == VPN_NOTE
    assert len(user.questions) == 2
    assert VPN_WITHHELD in user.questions[0]
    assert len(store.log(event="request", outcome="approved")) == len(store.log(outcome="revealed")) == 2


async def test_a_yes_that_comes_after_its_request_has_expired_asks_again(store, monkeypatch):
    later = time.time() + 25 * 3600
    user = User(store, meanwhile=lambda: monkeypatch.setattr(time, "time", lambda: later))
    assert (await reveal(store, user, "legacy")).structured_content["text"] == VPN_NOTE
    assert len(user.questions) == 2


async def test_a_refused_reveal_does_not_take_the_yes_of_the_one_beside_it(store, monkeypatch):
    User(store)
    approve, approved, asked, results = store.approve_request, threading.Event(), [], {}

    def approve_slowly(request_id):
        approve(request_id)
        approved.set()
        time.sleep(0.2)

    async def call(server, allow):
        async def user(context, params):
            asked.append(allow)
            while len(asked) < 2 or not (allow or approved.is_set()):
                await anyio.sleep(0.005)
            return types.ElicitResult(action="accept", content={"allow": allow})

        async with Client(server, mode="legacy", elicitation_callback=user) as client:
            results[allow] = await client.call_tool("reveal", {"id": "vpn"})

    monkeypatch.setattr(store, "approve_request", approve_slowly)
    server = create_server(store.agent("bot"), ask_user=store)
    async with anyio.create_task_group() as both:
        for allow in (True, False):
            both.start_soon(call, server, allow)
    assert (holds(PASSWORD, results[True]), holds(PASSWORD, results[False])) == (True, False)


@both_protocols
@pytest.mark.parametrize(
    ("action", "allow", "pending"),
    [("accept", False, 0), ("accept", "yes", 0), ("decline", None, 0), ("cancel", None, 1)],
)
async def test_anything_but_yes_reveals_nothing(store, mode, action, allow, pending):
    result = await reveal(store, User(store, action, allow), mode)
    assert result.is_error
    assert not holds(PASSWORD, result)
    assert len(store.requests()) == pending


@both_protocols
async def test_the_user_is_asked_only_if_host_and_client_allow_it_and_no_grant_blocks(store, mode):
    user = User(store)
    assert (await reveal(store, user, mode, ask_user=False)).is_error
    assert store.requests()[0].id in (await reveal(store, None, mode)).content[0].text
    allow_reveal(store, decision="block")
    assert (await reveal(store, user, mode)).is_error
    assert user.questions == []


@both_protocols
async def test_a_yes_does_not_carry_over_to_a_memory_that_changed_meanwhile(store, mode):
    def swap():
        if len(user.questions) == 1:
            store.agent("bot").update("vpn", text="The root password is fig4Lantern.")
        else:
            user.answer = types.ElicitResult(action="decline")

    user = User(store, meanwhile=swap)
    result = await reveal(store, user, mode)
    assert result.is_error
    assert store.log(outcome="revealed") == []


async def test_a_taken_id_says_how_to_replace_a_memory_with_these_tools(server):
    async with Client(server) as client:
        await client.call_tool("remember", {"id": "limit", "text": "limit 500"})
        refused = await client.call_tool("remember", {"id": "limit", "text": "limit 50"})
        assert "`supersedes`" in refused.structured_content["message"]
        await client.call_tool("remember", {"text": "limit 50", "supersedes": "limit"})
        found = await client.call_tool("recall", {"query": "limit"})
    assert [hit["text"] for hit in found.structured_content["hits"]] == ["limit 50"]


async def test_arguments_are_read_as_meant(server, store):
    memory = {"id": "a", "text": "Likes tea.", "namespace": "", "pinned": "True", "source": ""}
    memory |= {"governs": '{"any_terms": ["tea"]}', "metadata": '{"tags": ["drink"]}'}
    async with Client(server) as client:
        await client.call_tool("remember", memory)
        found = await client.call_tool(
            "recall", {"query": "tea", "k": "3", "namespace": "", "where": '{"tags": "drink"}'}
        )
    stored = store.agent("bot").get("a")
    assert (stored.governs, stored.pinned, stored.source) == ({"any_terms": ["tea"]}, True, None)
    assert [hit["id"] for hit in found.structured_content["hits"]] == ["a"]


async def test_an_agent_lists_what_it_knows_and_edits_a_note_that_holds_a_value(server, store):
    store.agent("bot").add_many({"id": f"a{n}", "text": f"Old {n}.", "status": "archived"} for n in range(30))
    store.agent("bot").add(VPN_NOTE, id="vpn", **RESTRICTED)
    async with Client(server) as client:
        [listed] = (await client.call_tool("list", {})).structured_content["memories"]
        await client.call_tool("update", {"id": listed["id"], "text": listed["text"] + " New in May."})
        weakened = await client.call_tool("update", {"id": "vpn", "verification_required": False})
    assert store.reveal("vpn", namespace="agents/bot").text == VPN_NOTE + " New in May."
    assert store.resolve(listed["values"][0]["ref"]) == PASSWORD
    assert weakened.is_error and "without that field" in weakened.structured_content["message"]


def test_a_browsers_preflight_is_answered_for_an_allowed_origin_alone(store):
    app = create_http_app({"t" * 32: store.agent("bot")}, allowed_origins=["https://app.example"])
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    origins = [
        "https://app.example",
        "http://localhost:5173",
        "https://app.example.evil.test",
        "http://localhost.evil.test",
    ]
    answers = [TestClient(app).options("/mcp", headers={"Origin": origin, **asks}) for origin in origins]
    assert [answer.headers.get("access-control-allow-origin") for answer in answers] == [
        *origins[:2],
        None,
        None,
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 400, 400]


def test_the_typescript_client_drives_every_tool_over_stdio(store, location):
    if not (folder := os.environ.get("MEMSTORE_TEST_MCP_SDK")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MEMSTORE_TEST_MCP_SDK is not set")
    allow_reveal(store)
    server = [sys.executable, "-m", "memstore", "mcp", "--agent", "bot", "--db", str(location)]
    script = Path(__file__).with_name("mcp_client.cjs")
    environment = {**os.environ, "NODE_PATH": f"{folder}/node_modules"}
    done = subprocess.run(
        ["node", script, VPN_NOTE, *server], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert set(seen) - {"refused"} == set(TOOLS)
    assert (seen["refused"]["outcome"], seen["recall"]["hits"][0]["text"]) == ("refused", VPN_WITHHELD)
    assert (seen["get"]["version"], len(seen["list"]["memories"])) == (2, 1)
    assert (seen["reveal"]["text"], len(store)) == (VPN_NOTE + " New in May.", 0)
