"""Headless Chromium, which finds no host but this machine."""

import os
import shutil

import pytest

OFFLINE = [
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
]


def launch():
    """The body of a fixture. While it lasts, Playwright runs an event loop in this thread."""
    absent = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        absent("Playwright is not installed")
    # The shell has no window to draw, and takes far less time.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        absent("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
