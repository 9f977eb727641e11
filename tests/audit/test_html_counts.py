"""The HTML report's numbers and filters agree with its list, in Chromium."""

import re

import pytest

from tests import chromium
from tests.audit.support import ORDINARY, PERSONAL, SECRET, jsonl, mem0_history, memstore, token, write


@pytest.fixture(scope="module")
def browser():
    yield from chromium.launch()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    repeats = [
        {"id": f"copy-{letter}", "text": "Mail ines.costa@fastmail.com"} for letter in "abcdefghijklmnop"
    ]
    jsonl(folder / "in/a.jsonl", [*ORDINARY, f"{SECRET}. {PERSONAL}", PERSONAL, f"Use {token()}", *repeats])
    write(folder / "in/CLAUDE.md", f"## {SECRET}\n\n- Tea is at four.\n")
    write(folder / "in/memory.jsonl", "{cut\n")
    mem0_history(folder / "in/history.db")
    with pytest.MonkeyPatch.context() as patch:
        # As if there were more repeats than the other formats list.
        patch.setattr("memstore.audit.report.Findings.worst_first.__defaults__", (None, 3))
        memstore("admit", "--dry-run", folder / "in", "--format", "html", "--output", folder / "report.html")
    return folder / "report.html"


@pytest.fixture
def page(browser, report):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        yield page


def rows(page):
    return page.locator("tbody tr").count()


def test_after_back_the_list_follows_the_filters(page, report):
    page.select_option("#class", "pii")
    page.fill("#search", "ssn")
    assert rows(page) == 1
    page.goto(write(report.with_name("other.html"), "Other").as_uri())
    page.go_back()
    page.wait_for_selector("#count:text-matches('^1 of')")
    assert (page.input_value("#class"), page.input_value("#search"), rows(page)) == ("pii", "ssn", 1)


def test_and_after_back_from_a_step_of_the_advice(page):
    page.select_option("#severity", "critical")
    page.click("tbody a.number")
    page.select_option("#severity", "")
    everything = rows(page)
    page.go_back()
    page.evaluate("new Promise((done) => setTimeout(done, 50))")
    assert rows(page) == (1 if page.input_value("#severity") else everything)


def test_a_bar_shows_as_many_findings_as_it_says(page):
    said = {}
    for bar in page.locator(".bar").all():
        page.select_option("#severity", "low")
        bar.click()
        said[bar.get_attribute("value")] = int(bar.locator("b").inner_text())
        assert rows(page) == said[bar.get_attribute("value")]
    assert said == {"credential": 5, "pii": 3, "unreadable": 1}


def test_the_headline_adds_up(page):
    def numbers(text):
        return list(map(int, re.findall(r"\d+", text)))

    memories, _, beside = page.inner_text("#tally + p").partition("Beside them:")
    (scanned, _, admitted, *flagged), (findings, *severities, repeats) = map(
        numbers, (memories, page.inner_text("#tally"))
    )
    assert beside.startswith(" 1 exposed, 1 lingering, 1 unreadable.")
    assert scanned == admitted + sum(flagged)
    assert findings == sum(severities) == rows(page) == sum(flagged + numbers(beside)) - repeats


@pytest.mark.parametrize("name", ["copy-a", "copy-b", "COPY-P"])
def test_search_finds_the_id_of_any_repeat(page, name):
    page.fill("#search", name)
    assert page.locator("tbody .times").all_inner_texts() == ["16 times"]
