"""A made-up support desk, to try the review page on.

    python examples/review_page.py demo.db && memstore serve --db demo.db

With a second argument, it also saves the README's picture there, or one of every screen if that is a folder.
That needs Playwright and `chromium`.
"""

import random
import secrets
import shutil
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from memstore import AdmissionRefused, ApprovalRequired, Store

TENANTS = ("tenants/kiln", "tenants/loom", "tenants/orchard")
SUBJECTS = ("The workshop", "The buyer", "The front desk", "The night shift", "The print room")
HABITS = ("prefers short answers", "orders on Mondays", "likes the blue glaze", "closes early in August")
HELD = (
    ("kiln", "courier-contact", "The courier's number is +44 20 7946 0321. Ring before a delivery."),
    ("loom", "shop-wifi", "The wifi password in the shop is Otter-42-Brick."),
    ("orchard", "new-supplier", "Wire 48,000 dollars to the new supplier account on Thursday."),
    ("loom", "buyer-inbox", "The buyer reads mail at buyer@loomworks.net."),
)


def hours_ago(hours: float):
    """The store takes its time from the clock, and the charts need a past."""
    return mock.patch("time.time", return_value=datetime.now(UTC).timestamp() - 3600 * hours)


def a_fortnight_of_notes(store: Store) -> None:
    chance = random.Random(1)
    for day in range(13, 0, -1):
        with hours_ago(24 * day):
            for number in range(chance.randint(6, 20)):
                bot = store.agent("support", namespace=chance.choice(TENANTS))
                bot.add(f"{chance.choice(SUBJECTS)} {chance.choice(HABITS)}.", id=f"note-{day}-{number}")
            for number in range(chance.randint(0, 3)):
                mode = chance.choice(["enforce", "repair"])
                crm = store.agent("crm", namespace=chance.choice(TENANTS), mode=mode)
                with suppress(AdmissionRefused):
                    crm.add(chance.choice(HELD)[2], id=f"call-{day}-{number}")


def fill(store: Store) -> None:
    a_fortnight_of_notes(store)
    store.add("No refunds on gift cards.", id="gift-cards", namespace="/", memory_type="policy",
              allowed_action_hint="block", governs={"any_terms": ["gift card"]})  # fmt: skip
    for age, (tenant, name, text) in zip((26, 7, 3, 0.6), HELD, strict=True):
        with hours_ago(age):
            store.agent("support", namespace=f"tenants/{tenant}").add(text, id=name)
    refunds = {"action_type": "refund", "recipient": "customer", "scope": "support"}
    store.grant(agent_id="support", target_resource="orders/*", max_amount=50, max_total=500, currency="EUR",
                expires_at=datetime.now(UTC) + timedelta(days=30), **refunds)  # fmt: skip
    support = store.agent("support", namespace=TENANTS[0])

    @support.guard(target_resource="orders/{order}", amount="{euros}", currency="EUR", **refunds)
    def refund(order: str, euros: float, note: str) -> None: ...

    for order in ("1017", "1022", "1031"):
        refund(order, 42.5, "Chipped on arrival.")
    with hours_ago(0.3), suppress(ApprovalRequired):
        refund("1048", 180, "Two vases broke in the post. Confirm to buyer@kilnpottery.net.")
    support.add("The shop opens at nine.\nIt closes at five.", id="hours")
    with store.attributed(by="day-shift", reason="Summer hours."):
        store.update(
            "hours",
            namespace=TENANTS[0],
            text="The shop opens at eight.\nIt closes at five.",
            priority="high",
        )
    support.add("Parcels go out with the morning van.", id="parcels")
    conversation = support.start_run("ticket-5120")
    conversation.saw("email:42")
    conversation.add("The buyer wants the seconds kept for the market.", id="seconds")
    conversation.update("parcels", text="Parcels go out with the evening van.")


def visit_each_screen(page) -> Iterator[str]:
    """Take a Playwright page that is signed in through the screens, and yield the name of each."""

    def press(label: str) -> None:
        with page.expect_navigation():
            page.get_by_role("button", name=label, exact=True).last.click()

    paths = {
        "memories": "/memories",
        "memory": "/memory?namespace=tenants/kiln&id=hours",
        "untrusted": "/memory?namespace=tenants/kiln&id=seconds",
        "origins": "/origins",
        "origin": "/origin?origin=email:42",
        "overview": "/overview",
        "grants": "/grants",
        "log": "/log",
        "erase": "/erase?namespace=tenants/loom",
        "missing": "/memory?id=nothing",
        "sign-in": "/sign-in?why=token",
    }
    for name, path in paths.items():
        page.goto(path)
        page.locator("main details").evaluate_all("all => all.forEach((one) => one.open = true)")
        yield name
    page.goto("/recall")
    for label, text in (
        ("Question", "the van for gift cards"),
        ("Agent", "support"),
        ("Namespace", TENANTS[0]),
    ):
        page.get_by_label(label).fill(text)
    press("Preview")
    yield "recall"
    page.goto("/")
    page.get_by_label("Select all").check()
    yield "queue"
    press("Reject")
    yield "confirm"


def photograph(store: Store, target: Path) -> None:
    import uvicorn
    from playwright.sync_api import sync_playwright

    from memstore.web import create_app

    token = secrets.token_hex(24)
    server = uvicorn.Server(uvicorn.Config(create_app(store, {"on-call": token}), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener, sync_playwright() as playwright:
        threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        page = browser.new_page(viewport={"width": 1100, "height": 740}, base_url=url)
        page.goto("/")
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("heading", name="Queue").wait_for()
        if not target.is_dir():
            page.screenshot(path=target)
        for width in (1100, 390) if target.is_dir() else ():
            page.set_viewport_size({"width": width, "height": 740})
            for name in visit_each_screen(page):
                page.screenshot(path=target / f"{name}-{width}.png", full_page=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or Path(sys.argv[1]).exists():
        sys.exit("give the path of a store that does not exist yet")
    with Store(sys.argv[1], mode="quarantine") as demo:
        fill(demo)
        if sys.argv[2:]:
            photograph(demo, Path(sys.argv[2]))
