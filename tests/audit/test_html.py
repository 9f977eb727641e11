"""The HTML report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.audit.support import PERSONAL, SECRET, jsonl, mem0_history, memstore, token, write

MARKUP = '</script><img src=x onerror="document.title=1">{{script}}'

# The report runs unchanged in a frame, under its own content security policy.
DRIVER = """<iframe src="report.html"></iframe><pre id="seen"></pre><script>
onload = () => {
  const page = frames[0].document, seen = {};
  const rows = () => page.querySelectorAll("tbody tr").length;
  const choose = (id, value) => {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event("input", {bubbles: true}));
    return rows();
  };
  seen.firstPage = rows();
  seen.worst = page.querySelector("tbody td").textContent;
  seen.critical = choose("severity", "critical");
  choose("severity", "");
  page.getElementById("more").click();
  seen.all = rows();
  seen.lingering = choose("outcome", "lingering");
  choose("outcome", "");
  seen.searched = choose("search", "ONERROR");
  seen.place = page.querySelector("tbody td .detail").textContent;
  choose("search", "");
  page.querySelector(".bar[value=pii]").click();
  seen.pii = rows();
  seen.times = page.querySelector(".times").textContent;
  seen.count = page.getElementById("count").value;
  seen.bars = [...page.querySelectorAll("rect")].filter((r) => r.getBoundingClientRect().width > 0).length;
  seen.styled = getComputedStyle(page.querySelector(".bar")).display;
  seen.images = page.images.length;
  seen.title = page.title;
  seen.requests = frames[0].performance.getEntriesByType("resource").length;
  document.getElementById("seen").textContent = JSON.stringify(seen);
};
</script>"""


@pytest.fixture
def chromium():
    if found := next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    ):
        return found
    if os.environ.get("CI"):
        pytest.fail("chromium is not on PATH")
    pytest.skip("chromium is not on PATH")


def test_the_page_draws_filters_and_shows_names_as_text(chromium, tmp_path):
    others = [f"{SECRET}{number}" for number in range(220)]
    jsonl(
        tmp_path / "in/a.jsonl",
        [{"id": MARKUP, "text": SECRET}, PERSONAL, PERSONAL, *others, f"Use {token()}"],
    )
    mem0_history(tmp_path / "in/<img src=x>.db")
    memstore("admit", "--dry-run", tmp_path / "in", "--format", "html", "--output", tmp_path / "report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        chromium,
        *flags.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
    ]
    driver = write(tmp_path / "driver.html", DRIVER).as_uri()
    dom = subprocess.run([*command, driver], capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom)[1])) == {
        "firstPage": 200,
        "all": 225,
        "lingering": 1,
        "searched": 1,
        "place": f"line 1, id {MARKUP}, column 103",
        "worst": "critical",
        "critical": 1,
        "pii": 1,
        "times": "2 times",
        "count": "1 of 225",
        "bars": 3,
        "styled": "grid",
        "images": 0,
        "title": "memstore audit",
        "requests": 0,
    }
