"""A shift at the page, and what must not get in or out of it."""

import pytest
from starlette.responses import HTMLResponse

from memstore import ApprovalRequired
from tests.web.browser.desk import every_way
from tests.web.support import ADDRESS, CONTACT_NOTE, NAME, PASSWORD, SECRET_NOTE, ask, refund_tool, signed


@every_way
def test_a_shift(store, open_desk):
    bot = store.agent("bot", namespace="tenants/kiln")
    bot.add(CONTACT_NOTE)
    refund, refunded = refund_tool(store)
    ask(refund, "1048")
    assert bot.recall("Ana's e-mail").hits == []
    desk = open_desk()

    desk.type("Reason, for the log", "Broken in the post.")
    desk.press("Approve")
    refund("1048")
    with pytest.raises(ApprovalRequired):
        refund("1048")
    assert refunded == ["1048"]
    assert signed(store, "request") == [(NAME, "Broken in the post.")]

    desk.tick("Select ", "[aria-labelledby=held]")
    desk.press("Approve", "#bulk")
    assert bot.recall("Ana's e-mail").hits[0].text == "Ana's e-mail is [pii withheld]."

    desk.follow("Log", "header")
    assert "request approved on-call" in desk.text

    store.add("Prefers tabs.", namespace="tenants/loom")
    desk.follow("Erase", "header")
    desk.type("Namespace", "tenants/kiln")
    desk.press("See what is there")
    desk.type("to confirm", "tenants/kiln")
    desk.press("Erase for good")
    assert "Erased tenants/kiln" in desk.text
    assert (store.namespaces(), store.requests(), list(store.find(ADDRESS))) == (["tenants/loom"], [], [])
    assert set(signed(store, "forget")) == {(NAME, None)}


def test_ten_false_alarms_at_once_and_an_approval_by_shortcuts(store, open_desk):
    store.add_many([{"text": CONTACT_NOTE, "id": letter} for letter in "abcdefghij"])
    store.add(SECRET_NOTE, id="vpn")
    desk = open_desk()
    page = desk.page
    page.keyboard.press("*")
    assert page.locator("#selected").inner_text() == "10 selected"
    page.locator("#bulk").get_by_role("button", name="False alarm").click()
    assert page.evaluate("document.activeElement.validity.valueMissing")
    page.keyboard.type("Sample data.\n")
    desk.choose("The class", "pii", "#bulk")
    desk.press("False alarm", "#bulk")
    desk.press("Release the values")
    assert "Called 10 items a false alarm." in desk.text
    assert (signed(store, "waive"), signed(store, "approve")) == ([(NAME, "Sample data.")] * 10, [])

    page.keyboard.type("jwIt is ours.")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert signed(store, "approve") == [(NAME, "It is ours.")]


def test_without_the_token_or_from_another_origin_nothing_is_read_or_changed(store, url, serve, open_desk):
    store.add(SECRET_NOTE)
    head = store.log()[0]
    stranger = open_desk("x" * 32)
    assert "not a token" in stranger.text
    assert stranger.open("/memories").status == 403 and "VPN" not in stranger.page.content()

    desk = open_desk()
    page = desk.page
    # The other site is given the whole form, forgery token included, and the browser adds the cookie.
    form = page.locator("form.work").evaluate("form => form.outerHTML").replace('="/', f'="{url}/')
    elsewhere = serve(lambda _: HTMLResponse(f'{form}<iframe src="{url}/"></iframe>'))
    page.goto(elsewhere)
    assert "VPN" not in page.frames[1].content()
    read = "url => fetch(url, {credentials: 'include'}).then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, url) == "refused"
    for label in ("Approve", "Show values"):
        page.goto(elsewhere)
        desk.press(label)
        assert "Refused" in page.content() and PASSWORD not in page.content()
    assert store.log()[0] == head


@pytest.mark.parametrize("way", ["proxy"])
def test_under_a_name_of_its_own_the_cookie_reaches_no_other_local_server(desk, serve):
    async def echo(scope, receive, send):
        await HTMLResponse(f"<main>{dict(scope['headers']).get(b'cookie')}</main>")(scope, receive, send)

    elsewhere = serve(lambda _: echo)
    for host in ("127.0.0.1", "localhost"):
        desk.open(elsewhere.replace("127.0.0.1", host))
        assert desk.text == "None"
