"""A reviewer at the browser, who finds each control by its label and reaches it by mouse or by Tab."""

from urllib.parse import urljoin

import pytest

on_both = pytest.mark.parametrize("way", ["mouse", "postgres"])
every_way = pytest.mark.parametrize("way", ["mouse", "postgres", "no script", "keyboard", "proxy"])

# How often to press Tab, or with a negative number Shift+Tab, at the least.
_DISTANCE = """target => {
  const stops = [...document.querySelectorAll("a, button, input, select, textarea, summary, [tabindex='0']")]
    .filter((one) => one.checkVisibility() && !one.disabled);
  const here = stops.indexOf(document.activeElement);
  return here < 0 ? 1 : stops.indexOf(target) - here;
}"""


class Desk:
    def __init__(self, page, url, by_keyboard=False):
        self.page, self.url, self._by_keyboard = page, url, by_keyboard

    @property
    def text(self):
        return " ".join(self.page.locator("main").inner_text().split())

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def open(self, path):
        return self.page.goto(urljoin(self.url, path))

    def another_tab(self, path):
        other = Desk(self.page.context.new_page(), self.url, self._by_keyboard)
        other.open(path)
        return other

    def field(self, label, within="body"):
        return self.page.locator(within).get_by_label(label).first

    def _tab_to(self, target):
        for _ in range(200):
            if not (distance := target.evaluate(_DISTANCE)):
                return
            for _ in range(abs(distance)):
                self.page.keyboard.press("Tab" if distance > 0 else "Shift+Tab")
        pytest.fail(f"Tab does not reach {target}")

    def _use(self, target, key):
        if self._by_keyboard:
            self._tab_to(target)
            self.page.keyboard.press(key)
        else:
            target.click()

    def press(self, label, within="body", role="button"):
        with self.page.expect_navigation():
            self._use(
                self.page.locator(within).get_by_role(role, name=label, exact=role == "button").first, "Enter"
            )

    def follow(self, label, within="main"):
        self.press(label, within, "link")

    def unfold(self, label):
        self._use(self.page.locator("summary", has_text=label).first, "Enter")

    def tick(self, label, within="body"):
        self._use(self.field(label, within), "Space")

    def type(self, label, text, within="body"):
        if not self._by_keyboard:
            return self.field(label, within).fill(text)
        self._tab_to(self.field(label, within))
        self.page.keyboard.press("Control+A")
        return self.page.keyboard.insert_text(text)

    def choose(self, label, option, within="body"):
        if not self._by_keyboard:
            return self.field(label, within).select_option(label=option)
        self._tab_to(self.field(label, within))
        return self.page.keyboard.type(option)

    def choose_all_that_match(self):
        self.tick("Select ", "article:has(input)")
        self.tick("that match")
