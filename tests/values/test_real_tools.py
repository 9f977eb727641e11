"""What real clients return and raise, and results whose content shows only later."""

import asyncio
import base64
import errno
import io
import json
import random
import textwrap
import threading
import traceback
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from memstore import InvalidInput
from memstore.values.scrubber import Scrubber
from tests.values.test_use import RECIPE, REF, allow_call, allow_use, remember, tool

TOKEN = "Tq7vXm2z2Lp9Kd"


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401 if "fail" in self.path else 200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def bot(store):
    allow_call(store), allow_use(store, "memory/agents/bot/*")
    return store.agent("bot")


@pytest.fixture
def ref(bot):
    return remember(bot, value=TOKEN)


@pytest.fixture
def call(bot, ref):
    return lambda body: tool(bot, body)[0]("vpn.example", ref)


@pytest.mark.parametrize(("library", "error"), [("requests", "HTTPError"), ("httpx", "HTTPStatusError")])
def test_a_clients_response_and_error_keep_their_status(call, ref, url, library, error, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = pytest.importorskip(library)
    response = call(lambda token: client.get(f"{url}/?key={token}"))
    assert response.status_code == 200 and TOKEN not in f"{response} {vars(response)}"
    with pytest.raises(getattr(client, error), match=ref) as raised:
        call(lambda token: client.get(f"{url}/fail?key={token}").raise_for_status())
    assert raised.value.response.status_code == 401
    assert TOKEN not in f"{traceback.format_exception(raised.value)} {vars(raised.value.response)}"


def test_the_unread_body_of_an_error(call, ref, url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as raised:
        call(lambda token: opener.open(f"{url}/fail?key={token}"))
    with raised.value.fp as body:
        assert (raised.value.code, body.read()) == (401, f"/fail?key={ref}".encode())


def test_an_error_keeps_its_built_in_fields(call, ref, tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        call(lambda token: (tmp_path / token).read_text())
    assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, str(tmp_path / ref))


async def later(token):
    return token


async def chunks(token):
    yield token[:5]
    yield token[5:]


async def joined(stream):
    return "".join([chunk async for chunk in stream])


def in_a_thread(token):
    with ThreadPoolExecutor() as pool:
        return pool.submit(str, token)


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda token: (row for row in [token]), "".join),
        (lambda token: iter([token[:5].encode(), token[5:].encode()]), lambda got: b"".join(got).decode()),
        (io.StringIO, lambda got: got.read()),
        (lambda token: memoryview(token.encode()), lambda got: bytes(got).decode()),
        (later, asyncio.run),
        (chunks, lambda got: asyncio.run(joined(got))),
        (in_a_thread, lambda got: got.result()),
    ],
)
def test_what_is_read_only_later(call, ref, make, read):
    assert read(call(make)) == ref
    assert read(call(lambda token: {"result": [make(token)]})["result"][0]) == ref


@pytest.mark.parametrize(
    "shown",
    [
        lambda key: textwrap.indent(key, "[ssh] "),
        lambda key: str(key.splitlines()),
        lambda key: key[:-40],
        lambda key: json.dumps(json.dumps(key)),
    ],
)
def test_no_line_of_a_key_is_shown(shown):
    lines = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(5)]
    key = "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("PRIVATE KEY", "\n".join(lines))
    text = Scrubber({REF: key}).scrub(shown(key))
    assert REF in text and not [line for line in lines if line in text]


def test_json_inside_json():
    value = 'a"b\\c9ü!'
    assert json.loads(json.loads(Scrubber({REF: value}).scrub(json.dumps(json.dumps(value))))) == REF


def test_a_value_cannot_change_the_call_that_was_allowed(bot, ref):
    fetched = []

    @bot.guard(**{**RECIPE, "recipient": lambda url: urlsplit(url).hostname}, values=["url"])
    def fetch(url):
        fetched.append(url)

    fetch(f"https://vpn.example/?key={ref}")
    own = remember(bot, "own", "x7Kq@other.example")
    with pytest.raises(InvalidInput, match="would change the call"):
        fetch(f"https://vpn.example:{own}/?key={ref}")
    assert fetched == [f"https://vpn.example/?key={TOKEN}"]
