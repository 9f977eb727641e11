"""What must hold on every screen that the links lead to."""

import pytest

from tests.web.support import (
    ADDRESS,
    CONTACT_NOTE,
    MARKUP,
    NAME,
    PASSWORD,
    SECRET_NOTE,
    ask,
    refund_tool,
    signed,
)

VPN = "/memory?namespace=default&id=vpn"


def every_screen(reviewer, **recall):
    """Each page that the links lead to, with a search and a preview."""
    pages = [
        reviewer.press(reviewer.open("/memories"), "Search", words="vpn"),
        reviewer.press(reviewer.open("/recall"), "Preview", words="vpn", **recall),
    ]
    seen = set()
    for page in pages:
        # One step from the main screens is enough: the filters' links go on in every combination.
        if "?" not in str(page.response.url) or len(seen) == 0:
            new = {url for url in page.links.values() if url.startswith("/")} - seen
            seen |= new
            pages += map(reviewer.open, sorted(new))
    assert {page.status for page in pages} == {200} and len(pages) > 10
    return pages


@pytest.mark.parametrize("mode", ["repair", "shadow", "off"])
def test_in_every_mode_a_value_takes_a_logged_click(open_store, sign_in, mode):
    store = open_store(mode=mode)
    store.add(SECRET_NOTE, id="vpn", source=CONTACT_NOTE, metadata={"owner": ADDRESS})
    store.update("vpn", priority="critical")
    terms = {"action_type": "send", "target_resource": "news", "scope": "sales", "expires_at": None}
    store.grant(agent_id="bot", recipient=ADDRESS, **terms)
    ask(refund_tool(store)[0], "1048")
    reviewer = sign_in(store)
    for page in every_screen(reviewer, agent="bot", namespace="default", clearance=["credential", "pii"]):
        assert PASSWORD not in page.html and ADDRESS not in page.html, page.response.url
    assert signed(store, "reveal") == signed(store, "recall") == []

    shown = reviewer.press(reviewer.open(VPN), "Show values")
    assert PASSWORD in shown.text and signed(store, "reveal") == [(NAME, None)]
    draft = next(form for form in shown.forms if "Save" in form.buttons).fields["text"]
    reviewer.press(shown, "Save", text=f"{draft} It changes in May.")
    assert store.reveal("vpn").text == f"{SECRET_NOTE} It changes in May."


def test_with_the_gate_down_names_stay_out_of_urls(open_store, sign_in):
    store = open_store(mode="shadow")
    store.add("Prefers the VPN.", id=ADDRESS, namespace=f"users/{ADDRESS}")
    reviewer = sign_in(store)
    assert any("Recalled as" in page.text for page in every_screen(reviewer, agent="bot"))
    assert "mailbox" not in str(reviewer.urls)


def test_stored_text_stays_text_on_every_screen(store, reviewer):
    name = "<i>\"'&#?%2F\u202e"
    bot = store.agent(name, namespace=f"{name}/{name}", mode="quarantine")
    bot.add(f"vpn {MARKUP}", id=f"../{name}", memory_type=name, metadata={MARKUP: MARKUP})
    bot.add(f"{MARKUP} {SECRET_NOTE}", id=f"{name}2")
    ask(refund_tool(store, name)[0], "1048", MARKUP)
    with store.attributed(by=name, reason=MARKUP):
        store.grant(
            agent_id=name, action_type=name, target_resource="a", recipient=name, scope="b", expires_at=None
        )
    pages = every_screen(reviewer, agent=name, namespace=name)
    pages.append(reviewer.press(reviewer.open("/erase"), "See what is there", namespace=name))
    for page in pages:
        assert "i" not in page.tags and page.html.count("<script") == page.html.count("<img") == 1
        assert "\u202e" not in page.text
    assert sum(MARKUP in page.text for page in pages) > 5
    assert any("../<i>\"'&#?%2FU+202E" in page.text and "Recalled as" in page.text for page in pages)
