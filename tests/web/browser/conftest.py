"""The page in headless Chromium, served on loopback."""

import socket
import threading
from contextlib import ExitStack
from functools import cache

import httpx2
import pytest
import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from memstore import Store
from memstore.web import create_app
from tests import chromium
from tests.web.browser.desk import Desk
from tests.web.support import NAME, TOKEN


@pytest.fixture(scope="package")
def browser():
    yield from chromium.launch()


@pytest.fixture(scope="package")
def window(browser):
    """One with scripts and one without, for all the tests: opening a window costs more than most of them."""
    return cache(lambda has_script: browser.new_context(java_script_enabled=has_script).new_page())


@pytest.fixture
def way():
    """A test that is marked `every_way` runs with each of the others too."""
    return "mouse"


@pytest.fixture
def store(way, request, tmp_path):
    location = (
        request.getfixturevalue("new_postgres_location")() if way == "postgres" else tmp_path / "a store.db"
    )
    with Store(location, mode="quarantine") as store:
        yield store


@pytest.fixture
def serve(store):
    """Serves the app that a function makes for the port. Its servers stop before the store closes."""
    with ExitStack() as stack:

        def start(make_app):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            port = listener.getsockname()[1]
            server = uvicorn.Server(
                uvicorn.Config(make_app(port), log_config=None, lifespan="off", interface="asgi3")
            )
            (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{port}"

        yield start


def proxy_to(upstream):
    """As nginx does by default, it puts the upstream's address in `Host`."""

    async def forward(scope, receive, send):
        request = Request(scope, receive)
        headers = [(name, value) for name, value in request.headers.items() if name != "host"]
        target, body = f"{upstream}{request.url.path}?{request.url.query}", await request.body()
        async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
            answer = await client.request(request.method, target, headers=headers, content=body)
        await Response(answer.content, answer.status_code, dict(answer.headers))(scope, receive, send)

    return forward


@pytest.fixture
def url(way, store, serve):
    if way != "proxy":
        return serve(lambda _: create_app(store, {NAME: TOKEN}))

    def behind_a_proxy(port):
        public_url = f"http://review.localhost:{port}"
        return proxy_to(serve(lambda _: create_app(store, {NAME: TOKEN}, public_url=public_url)))

    return serve(behind_a_proxy).replace("127.0.0.1", "review.localhost")


@pytest.fixture
def open_desk(browser, window, way, url):
    with ExitStack() as stack:

        def open_(token=TOKEN, **options):
            """With `options`, it is in a window of its own."""
            page = stack.enter_context(browser.new_page(**options)) if options else window(way != "no script")
            page.context.set_default_timeout(90_000)
            page.context.clear_cookies()
            desk = Desk(page, url, by_keyboard=way == "keyboard")
            desk.open("/")
            desk.type("Token", token)
            desk.press("Sign in")
            return desk

        yield open_


@pytest.fixture
def desk(open_desk):
    return open_desk()
