"""The page in headless Chromium, served on loopback."""

import os
import shutil
import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from starlette.responses import HTMLResponse

from examples.review_page import fill
from memstore import ApprovalRequired, Store
from memstore.web import create_app
from tests.web.support import (
    ADDRESS,
    CONTACT_NOTE,
    MARKUP,
    NAME,
    PASSWORD,
    SECRET_NOTE,
    TOKEN,
    ask,
    refund_tool,
    signed,
)

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    absent = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        absent("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def store():
    """The other tests of the page run on each back end."""
    with Store(":memory:", mode="quarantine") as store:
        yield store


@pytest.fixture
def serve(store):
    """Its servers stop before the store closes."""
    with ExitStack() as stack:

        def start(app):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", interface="asgi3"))
            (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return url

        yield start


@pytest.fixture
def url(store, serve):
    return serve(create_app(store, {NAME: TOKEN}))


@pytest.fixture
def open_page(browser, url):
    with ExitStack() as stack:

        def open_(token=TOKEN, **options):
            page = stack.enter_context(browser.new_context(base_url=url, **options)).new_page()
            page.set_default_timeout(90_000)
            page.goto("/")
            page.get_by_label("Token").fill(token)
            press(page, "Sign in")
            return page

        yield open_


def press(page, label, within="body"):
    with page.expect_navigation():
        page.locator(within).get_by_role("button", name=label, exact=True).first.click()


def shown(page):
    return page.locator("main").inner_text()


def test_a_shift_without_javascript(store, open_page):
    bot = store.agent("bot", namespace="tenants/kiln")
    bot.add(CONTACT_NOTE)
    refund, refunded = refund_tool(store)
    ask(refund, "1048")
    assert bot.recall("Ana's e-mail").hits == []
    page = open_page(java_script_enabled=False)

    page.get_by_label("Reason, for the log").first.fill("Broken in the post.")
    press(page, "Approve")
    refund("1048")
    with pytest.raises(ApprovalRequired):
        refund("1048")
    assert refunded == ["1048"]
    assert signed(store, "request") == [(NAME, "Broken in the post.")]

    page.locator("[aria-labelledby=held]").get_by_role("checkbox").check()
    press(page, "Approve", "#bulk")
    assert bot.recall("Ana's e-mail").hits[0].text == "Ana's e-mail is [pii withheld]."

    page.goto("/log")
    assert "request approved\ton-call" in shown(page)

    store.add("Prefers tabs.", namespace="tenants/loom")
    page.goto("/erase")
    page.get_by_label("Namespace").fill("tenants/kiln")
    press(page, "See what is there")
    page.get_by_label("to confirm").fill("tenants/kiln")
    press(page, "Erase for good")
    assert "Erased tenants/kiln" in shown(page)
    assert (store.namespaces(), store.requests(), list(store.find(ADDRESS))) == (["tenants/loom"], [], [])
    assert set(signed(store, "forget")) == {(NAME, None)}


def test_a_false_alarm_for_several_classes_asks_which(store, open_page):
    store.add_many([{"text": SECRET_NOTE, "id": "vpn"}, {"text": CONTACT_NOTE, "id": "contact"}])
    page = open_page()
    page.get_by_label("Select all").check()
    page.get_by_label("Reason for all of them").fill("Sample data.")
    page.locator("#bulk").get_by_role("button", name="False alarm").click()
    assert page.evaluate("document.activeElement.matches('select:invalid')")
    page.locator("#bulk select").select_option("pii")
    press(page, "False alarm", "#bulk")
    assert [held.id for held in store.held()] == ["vpn"]


def test_ten_false_alarms_at_once_and_an_approval_by_keyboard(store, open_page):
    store.add_many([{"text": CONTACT_NOTE, "id": letter} for letter in "abcdefghij"])
    store.add(SECRET_NOTE, id="vpn")
    page = open_page()
    page.get_by_label("Select all").check()
    assert page.locator("#selected").inner_text() == "10 selected"
    page.locator("#bulk").get_by_role("button", name="False alarm").click()
    assert page.evaluate("document.activeElement.validity.valueMissing")
    page.keyboard.type("Sample data.\n")
    press(page, "False alarm", "#bulk")
    assert "Called 10 items a false alarm." in shown(page)
    assert (signed(store, "waive"), signed(store, "approve")) == ([(NAME, "Sample data.")] * 10, [])

    page.keyboard.type("jwIt is ours.")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert signed(store, "approve") == [(NAME, "It is ours.")]


def test_without_the_token_or_from_another_origin_nothing_is_read_or_changed(store, url, serve, open_page):
    store.add(SECRET_NOTE)
    head = store.log()[0]
    stranger = open_page("x" * 32)
    assert "not a token" in shown(stranger)
    assert stranger.goto("/memories").status == 403 and "VPN" not in stranger.content()

    page = open_page()
    # The other site is given the whole form, forgery token included, and the browser adds the cookie.
    form = page.locator("article form").evaluate("form => form.outerHTML").replace('="/', f'="{url}/')
    elsewhere = serve(HTMLResponse(f'{form}<iframe src="{url}/"></iframe>'))
    page.goto(elsewhere)
    assert "VPN" not in page.frames[1].content()
    read = "url => fetch(url, {credentials: 'include'}).then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, url) == "refused"
    for label in ("Approve", "Show values"):
        page.goto(elsewhere)
        press(page, label)
        assert "Refused" in page.content() and PASSWORD not in page.content()
    assert store.log()[0] == head


def test_markup_shows_as_text_and_every_screen_fits_a_phone(store, open_page):
    long = "w" * 400
    bot = store.agent(long, namespace=f"a/{long}")
    bot.add(f"{MARKUP} {long}", id=f"<b>{long}")
    bot.add(f"{MARKUP} {long} {SECRET_NOTE}", id=long)
    fill(store)
    page, complaints = open_page(viewport={"width": 360, "height": 700}), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    marked = ["/", "/memories", f"/memory?namespace=a/{long}&id=<b>{long}"]
    for path in [*marked, "/recall", "/overview", "/grants", "/log", f"/erase?namespace=a/{long}"]:
        assert page.goto(path).ok
        assert (MARKUP in shown(page)) == (path in marked)
        assert page.title() != "ran" and page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert complaints == []
