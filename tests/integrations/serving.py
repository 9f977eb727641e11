"""`memstore mcp --transport http` as a process on a free loopback port, and a plain client for it."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

TOKEN = secrets.token_hex(16)
HEADERS = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}


@contextmanager
def servers(location, *options, count=1):
    """Processes that serve the agent `bot`. Each has its `port`."""
    command = [
        sys.executable,
        "-m",
        "memstore",
        "mcp",
        "--agent",
        "bot",
        "--transport",
        "http",
        "--port",
        "0",
    ]
    command += ["--db", str(location), *options]
    environment = {**os.environ, "MEMSTORE_MCP_TOKEN": TOKEN}
    with ExitStack() as stack:
        started = []
        for _ in range(count):
            process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
            started.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in started:
            announcement = process.stderr.readline()
            assert announcement.startswith("serving"), announcement + process.stderr.read()
            process.port = int(announcement.rpartition(":")[2].removesuffix("/mcp\n"))
        yield started


def connect(server):
    return HTTPConnection("127.0.0.1", server.port, timeout=60)


def post(connection, tool, arguments, headers=None):
    """The status and the document."""
    connection.request("POST", f"/v1/{tool}", json.dumps(arguments).encode(), HEADERS | (headers or {}))
    response = connection.getresponse()
    return response.status, json.load(response)
