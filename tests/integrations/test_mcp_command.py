"""`memstore mcp` as a process, over both transports."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from memstore import Store
from memstore.cli import cli
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
TOKENS = {name: secrets.token_hex(16) for name in ("ann", "bob")}


def message(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


@contextmanager
def running(*arguments, python=(), **options):
    command = [sys.executable, *python, "-m", "memstore", "mcp", *map(str, arguments)]
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_with_debug_logging_stdout_is_json_rpc_and_the_handshake_loads_no_detector(tmp_path):
    log, pipes = tmp_path / "log", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options = ["--agent", "bot", "--namespace", "acme", "--mode", "repair", "--clearance", "pii", "--debug"]
    with (
        log.open("w") as errors,
        running(
            *options, "--db", tmp_path / "s.db", python=["-Ximporttime"], stderr=errors, **pipes
        ) as server,
    ):

        def send(document):
            print(json.dumps(document), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            assert (reply["jsonrpc"], reply["id"]) == ("2.0", document["id"])
            return reply

        send(message(1, "initialize", **HELLO))
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin, flush=True)
        assert len(send(message(2, "tools/list"))["result"]["tools"]) == 7
        at_handshake = log.read_text()
        send(message(3, "tools/call", name="remember", arguments={"text": f"{VPN_NOTE}\nSSN 412-55-1987"}))
        assert PASSWORD not in str(
            send(message(4, "tools/call", name="remember", arguments=VPN_NOTE))["error"]
        )
        found = send(message(5, "tools/call", name="recall", arguments={"query": "vpn"}))
        print(f'{{"cut short": "{PASSWORD}', file=server.stdin, flush=True)
        rest, _ = server.communicate(timeout=30)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    assert server.returncode == 0
    (hit,) = found["result"]["structuredContent"]["hits"]
    assert (hit["namespace"], hit["text"]) == ("acme", f"{VPN_WITHHELD}\nSSN 412-55-1987")
    assert "memstore.detect.scanner" in log.read_text()
    assert not any(name in at_handshake for name in ("memstore.detect.scanner", "onnxruntime"))
    assert "bot called recall: ok" in log.read_text()
    assert PASSWORD not in log.read_text()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """(url, folder) of a server for two agents, on a free loopback port."""
    folder = tmp_path_factory.mktemp("http")
    for name, token in TOKENS.items():
        (folder / f"{name}.token").write_text(token + "\r\n", encoding="utf-8-sig")
    (folder / "agents.yaml").write_text(
        "- {name: ann, token_file: ann.token, mode: repair}\n- {name: bob, token_file: bob.token}\n"
    )
    options = [
        "--transport",
        "http",
        "--port",
        0,
        "--agents",
        folder / "agents.yaml",
        "--db",
        folder / "s.db",
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MEMSTORE_")}
    with running(
        *options, "--allow-origin", "https://app.example", stderr=subprocess.PIPE, env=environment
    ) as server:
        url = server.stderr.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        yield url, folder


def bearer(name):
    return {"Authorization": f"Bearer {TOKENS[name]}"}


def post(url, headers, document=None):
    headers = {"Accept": "application/json, text/event-stream", **headers}
    document = document or message(1, "initialize", **HELLO)
    return httpx2.post(url, json=document, headers=headers, trust_env=False, timeout=30)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_each_token_is_its_own_agent(served, mode):
    url, folder = served

    async def call(name, tool, arguments):
        async with (
            httpx2.AsyncClient(headers=bearer(name), trust_env=False, timeout=30) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return (await client.call_tool(tool, arguments)).structured_content

    note = {"id": mode, "text": VPN_NOTE}
    assert (await call("ann", "remember", note))["outcome"] == "repaired"
    assert (await call("bob", "remember", note))["outcome"] == "refused"
    assert (await call("ann", "recall", {"query": "vpn"}))["hits"][0]["text"] == VPN_WITHHELD
    assert (await call("bob", "recall", {"query": "vpn"}))["hits"] == []
    with Store(folder / "s.db") as store:
        assert store.get(mode, namespace="agents/ann").writer == "ann"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": f"Bearer {TOKENS['ann'][:-1]}"}, 401),
        ({"Authorization": f"Basic {TOKENS['ann']}"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        (bearer("ann") | {"Origin": "https://other.example"}, 403),
        (bearer("ann") | {"Origin": "http://localhost.example"}, 403),
        (bearer("ann") | {"Origin": "null"}, 403),
        (bearer("ann") | {"Host": "other.example"}, 421),
        (bearer("ann") | {"Origin": "http://localhost:6274"}, 200),
        (bearer("ann") | {"Origin": "https://app.example"}, 200),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_token_origin_and_host_are_checked(served, headers, status):
    assert post(served[0], headers).status_code == status


def test_a_session_belongs_to_the_token_that_opened_it(served):
    session = {"Mcp-Session-Id": post(served[0], bearer("ann")).headers["Mcp-Session-Id"]}
    statuses = [post(served[0], bearer(name) | session, message(2, "ping")).status_code for name in TOKENS]
    assert statuses == [200, 404]


HTTP = ["--transport", "http"]


@pytest.mark.parametrize(
    ("arguments", "roster", "problem"),
    [
        ([], "", "give --agent"),
        (["--agent", "host"], "", "name cannot be"),
        (["--agent", "a", "--clearance", "all"], "", "a clearance must be"),
        (["--agent", "a", "--port", "9"], "", "need --transport http"),
        (["--agent", "a", *HTTP], "", "MEMSTORE_MCP_TOKEN"),
        (["--agent", "a", *HTTP, "--token", TOKENS["ann"]], "", "--token"),
        (["--agent", "a", *HTTP, "--token-file", TOKENS["ann"]], "", "not the token"),
        (["--agent", "a", *HTTP, "--token-file", "short"], "", "at least 32"),
        (["--agent", "a", *HTTP, "--host", "0.0.0.0"], "", "--allow-host"),
        (["--agents", "roster", *HTTP, "--mode", "repair"], "", "the file gives"),
        (["--agents", "roster", *HTTP], "a: 1", "must be a list"),
        (
            ["--agents", "roster", *HTTP],
            f"- {{name: a, token: {TOKENS['ann']}}}",
            "agent 1: unknown key `token`",
        ),
        (["--agents", "roster", *HTTP], "- {name: a, token_file: long, mode: shadow}", "mode must be"),
        (["--agents", "roster", *HTTP], "- {name: a, token_file: long}\n" * 2, "agent 2: an earlier agent"),
    ],
    ids=lambda value: "",
)
def test_a_bad_set_up_is_one_line_without_the_token(tmp_path, monkeypatch, arguments, roster, problem):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MEMSTORE_MCP_TOKEN", raising=False)
    for name, text in {"roster": roster, "short": "abc", "long": TOKENS["ann"]}.items():
        (tmp_path / name).write_text(text)
    result = CliRunner().invoke(cli, ["mcp", *arguments])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert problem in result.stderr
    assert TOKENS["ann"] not in result.stderr
