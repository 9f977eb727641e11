"""Real server processes: several on one store, one that is stopped or killed, and a generated client."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from itertools import cycle
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from memstore import Store
from tests.integrations.serving import HEADERS, TOKEN, connect, post, servers
from tests.integrations.support import allow_reveal
from tests.samples import RESTRICTED, VPN_NOTE, VPN_WITHHELD


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A store, and two servers on it."""
    path = tmp_path_factory.mktemp("pair") / "s.db"
    with Store(path) as store, servers(path, count=2) as started:
        yield store, started


def test_a_generated_typescript_client_drives_a_server(pair, tmp_path):
    if not (folder := os.environ.get("MEMSTORE_TEST_MCP_SDK")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MEMSTORE_TEST_MCP_SDK is not set")
    store, (server, _) = pair
    allow_reveal(store)
    url, modules = f"http://127.0.0.1:{server.port}", Path(folder, "node_modules")
    (tmp_path / "node_modules").symlink_to(modules)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "openapi.json").write_text(httpx2.get(f"{url}/openapi.json", trust_env=False).text)
    shutil.copy(Path(__file__).with_name("routes_client.ts"), tmp_path)
    guide = (Path(__file__).parents[2] / "docs/http.md").read_text(encoding="utf-8")
    (tmp_path / "guide.ts").write_text(guide.partition("```ts\n")[2].partition("```")[0])

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def result_of(program, *arguments):
        main = f"import('./{program}.js').then(m => m.main(...process.argv.slice(1))).then(JSON.stringify)"
        return json.loads(run("node", "-e", f"{main}.then(console.log)", url, TOKEN, *arguments))

    run(modules / ".bin/openapi-typescript", "openapi.json", "-o", "memstore.d.ts")
    run(
        modules / ".bin/tsc",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "routes_client.ts",
        "guide.ts",
    )
    assert result_of("routes_client", VPN_NOTE) == {
        "outcomes": ["admitted", "refused", "admitted"],
        "retried": True,
        "texts": [VPN_WITHHELD, VPN_NOTE + " New in May."],
        "statuses": [422, 404, 400],
        "call": "verify_first",
    }
    assert len(store.agent("bot").recall("vpn").hits) == 1
    assert result_of("guide") == "The door password is [credential withheld]."


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_mcp_client_is_answered_by_each_server_in_turn(pair, mode):
    ports, asked = cycle(server.port for server in pair[1]), set()

    async def balance(request):
        request.url = request.url.copy_with(port=next(ports))
        asked.add(request.url.port)

    async with (
        httpx2.AsyncClient(
            headers=HEADERS, trust_env=False, timeout=60, event_hooks={"request": [balance]}
        ) as http,
        Client(
            streamable_http_client(f"http://127.0.0.1:{next(ports)}/mcp", http_client=http), mode=mode
        ) as client,
    ):
        await client.call_tool("remember", {"id": mode, "text": f"The {mode} kettle is blue."})
        for _ in range(2):
            found = await client.call_tool("recall", {"query": mode})
            assert [hit["id"] for hit in found.structured_content["hits"]] == [mode]
    assert len(asked) == 2


@pytest.mark.parametrize("path", ["/v1/remember", "/mcp"])
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(pair, path):
    with closing(connect(pair[1][0])) as connection:
        connection.request("POST", path, headers={**HEADERS, "Content-Length": str(2**40)})
        assert connection.getresponse().status == 413


def test_waiting_writes_hold_up_no_read_and_are_finished_before_the_server_stops(tmp_path):
    with servers(path := tmp_path / "s.db") as (server,), closing(connect(server)) as reader:
        assert post(reader, "remember", {"text": "Likes tea."})[0] == 200
        with closing(sqlite3.connect(path)) as rival:
            rival.execute("BEGIN IMMEDIATE")
            writers = [connect(server) for _ in range(50)]
            for number, writer in enumerate(writers[1:]):
                writer.request("POST", "/v1/remember", json.dumps({"text": f"Note {number}."}), HEADERS)
            call = {"name": "remember", "arguments": {"text": "Came over MCP."}}
            message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
            writers[0].request("POST", "/mcp", message, {**HEADERS, "Accept": "application/json"})
            assert post(reader, "recall", {"query": "tea"})[1]["hits"]
            server.send_signal(signal.SIGTERM)
            assert reader.sock.recv(1) == b""  # it has begun to stop, and closed the idle connection
            time.sleep(0.3)
        for writer in writers:
            with closing(writer):
                assert b"admitted" in writer.getresponse().read()
        assert (server.wait(30), server.stderr.read()) == (0, "")
    assert [file.name for file in tmp_path.iterdir()] == ["s.db"]
    with Store(path) as store:
        assert len(store) == 51


CLIENTS, WRITES = 16, 12


def test_two_servers_on_postgres_lose_and_double_nothing_when_one_is_killed(new_postgres_location):
    location, acknowledged, failures, halfway = new_postgres_location(), {}, [], threading.Event()

    def send(connections, tool, arguments, headers):
        """As a load balancer would: to each server in turn, until one answers."""
        for _ in range(3):
            try:
                status, answer = post(connection := next(connections), tool, arguments, headers)
            except (OSError, HTTPException):
                connection.close()
                failures.append(tool)
            else:
                assert status == 200, answer
                return answer
        raise AssertionError("no server answered")

    def work(client, started):
        own = [connect(server) for server in (started if client % 2 else reversed(started))]
        connections, home = cycle(own), {"Memstore-Namespace": f"agents/bot/team{client % 4}"}
        for number in range(WRITES):
            name, headers = f"box{client}x{number}", home
            note = {"text": f"The parcel in {name} is blue."}
            if number % 2:  # the store itself would not know this one again
                note = {"text": VPN_NOTE, **RESTRICTED}
                headers = {**home, "Idempotency-Key": name}
            acknowledged[name] = send(connections, "remember", note, headers)["id"]
            if len(acknowledged) >= CLIENTS * WRITES // 2:
                halfway.set()
            # A kill seldom falls between a commit and its answer, so every write is also sent again.
            assert send(connections, "remember", note, headers)["id"] == acknowledged[name]
            found = send(connections, "recall", {"query": f"box{client}x0"}, home)
            assert found["hits"][0]["id"] == acknowledged[f"box{client}x0"]
        for connection in own:
            connection.close()

    with Store(location) as store, servers(location, count=2) as started, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(work, client, started) for client in range(CLIENTS)]
        halfway.wait(60)
        started[0].kill()
        for client in clients:
            client.result()
        stored = store.list(namespace="/", limit=1000).items
        assert failures and len(acknowledged) == CLIENTS * WRITES
        assert sorted(memory.id for memory in stored) == sorted(acknowledged.values())
        assert store.verify().problems == []
