"""Every screen is accessible, fits a phone and keeps stored text as text; and pagers lead somewhere."""

import os
from pathlib import Path

import pytest

from examples.review_page import fill, visit_each_screen
from tests.web.support import CONTACT_NOTE, MARKUP, SECRET_NOTE


@pytest.fixture
def axe():
    if not (script := os.environ.get("MEMSTORE_TEST_AXE")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MEMSTORE_TEST_AXE is not set")
    return Path(script).read_text(encoding="utf-8")


def test_axe_finds_no_serious_violation_in_light_or_dark(store, url, open_desk, axe):
    fill(store)
    page, found = open_desk(base_url=url).page, {}
    # Only colours differ in the dark.
    runs = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
    for screen in visit_each_screen(page):
        page.evaluate(axe)
        for scheme, options in runs.items():
            page.emulate_media(color_scheme=scheme)
            options = {**options, "resultTypes": ["violations"]}
            violations = page.evaluate("async options => (await axe.run(options)).violations", options)
            found[screen, scheme] = [
                (one["id"], one["nodes"][0]["html"])
                for one in violations
                if one["impact"] in ("serious", "critical")
            ]
    assert len(found) > 20 and {screen: faults for screen, faults in found.items() if faults} == {}


def test_markup_shows_as_text_and_every_screen_fits_a_phone(store, open_desk):
    long = "w" * 400
    bot = store.agent(long, namespace=f"a/{long}")
    bot.add(f"{MARKUP} {long}", id=f"<b>{long}")
    bot.add(f"{MARKUP} {long} {SECRET_NOTE}", id=long)
    fill(store)
    desk, complaints = open_desk(viewport={"width": 360, "height": 700}), []
    page = desk.page
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    marked = ["/", "/memories", f"/memory?namespace=a/{long}&id=<b>{long}"]
    for path in [
        *marked,
        "/recall",
        "/origins",
        "/overview",
        "/grants",
        "/log",
        f"/erase?namespace=a/{long}",
    ]:
        assert desk.open(path).ok
        assert (MARKUP in desk.text) == (path in marked)
        assert page.title() != "ran" and page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert complaints == []


def test_with_text_twice_as_large_every_screen_and_its_navigation_fit_a_phone(store, url, open_desk):
    fill(store)
    page = open_desk(base_url=url, viewport={"width": 360, "height": 700}).page
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 32, "fixed": 26}})
    for screen in visit_each_screen(page):
        assert page.evaluate("getComputedStyle(document.documentElement).fontSize") == "32px"
        assert page.evaluate("document.documentElement.scrollWidth") == 360, screen
        spilt = "links => links.filter((link) => link.scrollWidth > link.clientWidth).length"
        assert page.locator(".top a").evaluate_all(spilt) == 0, screen


def test_each_line_has_its_own_direction(store, desk):
    store.add("Meeting notes:\nשלום עולם!\nThat is all!", id="note")
    where = """(paragraph, marks) => marks.map((at) => {
      const range = new Range(), text = paragraph.querySelector("bdi").firstChild;
      range.setStart(text, at);
      range.setEnd(text, at + 1);
      return range.getBoundingClientRect().x;
    })"""
    for path in ("/memories", "/memory?namespace=default&id=note"):
        desk.open(path)
        hebrew, its_end, english, other_end = desk.page.locator("p.stored").first.evaluate(
            where, [15, 24, 26, 37]
        )
        assert its_end < hebrew and english < other_end


@pytest.mark.parametrize(
    ("path", "onward", "back", "count"),
    [
        ("/", "Later memories", "Earlier memories", 30),
        ("/memories", "Next page", "Previous page", 60),
        ("/grants", "Older", "Newer", 60),
        ("/log?event=add", "Older", "Newer", 150),
    ],
)
def test_a_pager_leads_to_no_empty_page_and_goes_back(store, desk, path, onward, back, count):
    terms = {
        "agent_id": "bot",
        "action_type": "pay",
        "recipient": "bank",
        "scope": "bills",
        "expires_at": None,
    }
    text = CONTACT_NOTE if path == "/" else "Prefers tabs."
    store.add_many([{"text": text, "id": f"note-{number:03}"} for number in range(count)])
    for number in range(count if path == "/grants" else 0):
        store.grant(target_resource=f"bills/{number}", **terms)
    desk.open(path)
    pages = []
    for label in (onward, onward, back, back, None):
        pages.append(desk.texts("article .name, td .name"))
        assert desk.texts(".pager a") == {1: [onward], 3: [back], 5: [onward]}.get(len(pages), [back, onward])
        if label:
            desk.follow(label)
    assert pages == pages[::-1] and len({name for page in pages for name in page}) == count


def test_a_page_that_has_emptied_gives_way_to_the_one_before(store, desk):
    store.add_many([{"text": CONTACT_NOTE, "id": f"held-{number}"} for number in range(11)])
    store.add_many([{"text": "Prefers tabs.", "id": f"note-{number:02}"} for number in range(21)])
    desk.open("/memories")
    store.forget("note-20")
    desk.follow("Next page")
    assert desk.page.locator("article").count() == 20
    desk.open("/")
    desk.follow("Later memories")
    desk.press("Approve")
    assert desk.page.locator("article").count() == 10


def test_a_notice_leaves_a_name_as_it_is(store, desk):
    store.add("Prefers tabs.", namespace="eBay/`shop`.")
    desk.open("/erase?namespace=eBay/`shop`.")
    desk.type("to confirm", "eBay/`shop`.")
    desk.press("Erase for good")
    assert desk.texts(".notice") == ["Erased eBay/`shop`.: 1 memory, 0 requests and 0 grants."]
