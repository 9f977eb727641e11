"""Who gets in, and what stays out of URLs, caches and the server's log."""

import logging
import time

import pytest
from starlette.routing import Route

from memstore import ConfigurationError, Store
from memstore.web import create_app
from memstore.web.sessions import LIFETIME_SECONDS
from tests.web.support import NAME, ORIGIN, PASSWORD, SECRET_NOTE, TOKEN, Reviewer, signed


@pytest.fixture
def store():
    with Store(":memory:", mode="quarantine") as store:
        store.add(SECRET_NOTE, id="vpn")
        yield store


def routes(reviewer, method):
    every = [route for route in reviewer.client.app.routes if isinstance(route, Route)]
    found = [route.path for route in every if method in route.methods and route.path != "/sign-in"]
    assert len(found) > 5
    return found


def approval(reviewer):
    page = reviewer.open("/")
    form = next(form for form in page.forms if "Approve" in form.buttons)
    return {**form.fields, "answer": "approve", "item": page.tickets}


def test_without_the_token_nothing_is_read_or_changed(store, reviewer):
    fields, head, stranger = approval(reviewer), store.log()[0], Reviewer(reviewer.client.app)
    pages = [stranger.open(f"{path}?id=vpn&namespace=default") for path in routes(reviewer, "GET")]
    pages += [stranger.post(path, fields) for path in routes(reviewer, "POST")]
    pages += [stranger.sign_in(token) for token in ("", TOKEN[:-1], TOKEN + "t", "é" * 32)]
    pages += [stranger.open(f"/?token={TOKEN}"), stranger.post(f"/sign-in?token={TOKEN}", {})]
    assert {(page.status, "Sign in" in page.text, "VPN" in page.html) for page in pages} == {
        (403, True, False)
    }
    assert store.log()[0] == head
    assert not stranger.client.cookies


@pytest.mark.parametrize("origin", ["http://localhost:9000", "https://example.org", "null", ""])
def test_another_origin_changes_nothing_even_with_the_cookie_and_the_form(store, reviewer, origin):
    fields = {**approval(reviewer), "token": TOKEN}
    for path in ["/sign-in", *routes(reviewer, "POST")]:
        assert reviewer.post(path, fields, origin=origin).status == 403
    assert reviewer.client.post("/queue/decide", data=fields).status_code == 403
    assert reviewer.client.get("/", headers={"origin": origin}).status_code == 403
    assert len(store.held()) == 1


@pytest.mark.parametrize(("destination", "status"), [("document", 200), ("iframe", 403), ("script", 403)])
def test_another_site_can_only_link_here(reviewer, destination, status):
    headers = {"sec-fetch-site": "same-site", "sec-fetch-dest": destination}
    assert reviewer.client.get("/", headers=headers).status_code == status


def test_a_form_needs_this_sessions_csrf_token(store, reviewer):
    other = Reviewer(reviewer.client.app)
    other.sign_in()
    for token in ("", "é", approval(other)["csrf_token"]):
        fields = {**approval(reviewer), "csrf_token": token}
        assert {reviewer.post(path, fields).status for path in routes(reviewer, "POST")} == {403}
    assert len(store.held()) == 1


@pytest.mark.parametrize(
    ("host", "status"),
    [("127.0.0.1:8766", 200), ("[::1]:8766", 200), ("rebound.example:8766", 400), ("localhost.example", 400)],
)
def test_the_host_is_checked(reviewer, host, status):
    assert reviewer.client.get("/sign-in", headers={"host": host}).status_code == status


def test_behind_a_proxy(store):
    app = create_app(store, {NAME: TOKEN}, public_url="https://Review.Example.org:443/")
    outside = Reviewer(app, "https://review.example.org")
    assert "secure" in outside.sign_in().response.history[0].headers["set-cookie"].lower()
    assert outside.post("/queue/decide", approval(outside), origin="http://review.example.org").status == 403
    assert "Approved 1 item" in outside.press(outside.open("/"), "Approve").text


@pytest.mark.parametrize(
    "url", ["review.example.org", "https://example.org/review", "https://*.example.org", ""]
)
def test_a_public_url_is_an_origin(store, url):
    with pytest.raises(ConfigurationError, match="public URL"):
        create_app(store, {NAME: TOKEN}, public_url=url)


def test_each_reviewer_is_logged_by_name(store):
    app = create_app(store, {"day": "d" * 32, "night": "n" * 32})
    day, night = Reviewer(app), Reviewer(app)
    first, second = day.sign_in("d" * 32), night.sign_in(f" {'n' * 32}\n")
    day.press(first, "Show values")
    night.press(second, "Approve")
    assert (signed(store, "reveal"), signed(store, "approve")) == ([("day", None)], [("night", None)])


def test_signing_out_ends_the_session_on_the_server(reviewer):
    cookie = reviewer.sign_in(at="/sign-in").response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    headers = {"cookie": cookie.partition(";")[0]}
    assert reviewer.client.get("/", headers=headers).status_code == 200
    assert "Sign in" in reviewer.press(reviewer.open("/"), "Sign out").text
    assert reviewer.client.get("/", headers=headers).status_code == 403


def test_a_session_ends_by_itself(reviewer, monkeypatch):
    later = time.time() + LIFETIME_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert reviewer.open("/").status == 403


@pytest.mark.parametrize(
    ("back", "lands"),
    [("/log?event=add", "/log?event=add"), ("//example.org", "/"), ("/\\example.org", "/"), ("/log\n", "/")],
)
def test_signing_in_leads_only_to_a_screen(reviewer, back, lands):
    reviewer.post("/sign-in", {"token": TOKEN, "back": back})
    assert reviewer.urls[-1] == ORIGIN + lands


def test_every_answer_is_uncached_and_under_a_strict_policy(reviewer):
    answers = [reviewer.client.get(path) for path in ("/", "/sign-in", "/nowhere", "/static/style.css")]
    answers += [reviewer.client.post("/"), reviewer.client.get("/", headers={"host": "example.org"})]
    assert [answer.status_code for answer in answers] == [200, 200, 404, 200, 403, 400]
    for headers in (answer.headers for answer in answers):
        policy = headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "same-origin")


def test_a_body_has_a_limit(reviewer):
    assert reviewer.post("/sign-in", {"token": "t" * 20_000}).status == 413
    assert reviewer.post("/queue/decide", {**approval(reviewer), "reason": "r" * 5_000_000}).status == 413


def test_values_stay_out_of_urls_and_the_servers_log(store, reviewer, caplog, monkeypatch):
    for logger in (None, "memstore", "memstore.web"):  # a command that ran earlier may have set these
        caplog.set_level(logging.DEBUG, logger)
    found = reviewer.press(reviewer.open("/memories"), "Search", words=PASSWORD)
    assert found.forms[1].fields["words"] == PASSWORD
    reviewer.press(reviewer.open("/recall"), "Preview", words=PASSWORD, agent="bot")
    reviewer.press(reviewer.open("/"), "Show values")

    def fails(*_, **__):
        raise RuntimeError(SECRET_NOTE)

    monkeypatch.setattr(store, "queue", fails)
    crashed = reviewer.open("/")
    assert crashed.status == 500
    assert "RuntimeError" in caplog.text and f"{NAME}: POST /queue/show" in caplog.text
    assert PASSWORD not in caplog.text + crashed.html + str([reviewer.urls, found.links, store.log()])


def test_a_search_link_is_of_no_use_in_another_session(reviewer):
    reviewer.press(reviewer.open("/memories"), "Search", words=PASSWORD)
    page = Reviewer(reviewer.client.app).sign_in(at=reviewer.urls[-1])
    assert "its search is gone" in page.text and PASSWORD not in page.html


def test_bad_parameters_get_a_clear_answer(store, reviewer):
    names = (
        "namespace",
        "id",
        "after",
        "before",
        "below",
        "class",
        "status",
        "span",
        "writer",
        "agent",
        "by",
        "from",
        "page",
        "held",
        "kind",
        "words",
        "sort",
        "origin",
        "run",
        "under",
    )
    for path in routes(reviewer, "GET"):
        for name in names:
            page = reviewer.open(f"{path}?id=vpn&namespace=default&{name}=%00%ff/../{'9' * 30}")
            assert page.status in (200, 400, 404), (path, name)
    envelope = {
        "csrf_token": approval(reviewer)["csrf_token"],
        "version": "x",
        "hits": "-1",
        "item": "?",
    }
    for path in set(routes(reviewer, "POST")) - {"/sign-out"}:
        assert reviewer.post(path, envelope).status in (200, 400, 404), path
    assert len(store.held()) == 1
