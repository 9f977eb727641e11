"""A reviewer at a browser that runs no script: it reads pages and sends their forms."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser

from starlette.testclient import TestClient

from memstore import ApprovalRequired

ORIGIN = "http://localhost:8766"
NAME, TOKEN = "on-call", "t" * 32
PASSWORD, ADDRESS = "plum7Kettle", "ana.reis@mailbox.org"
SECRET_NOTE, CONTACT_NOTE = f"The VPN password is {PASSWORD}.", f"Ana's e-mail is {ADDRESS}."
MARKUP = "</textarea><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"


@dataclass
class Form:
    action: str
    fields: dict = field(default_factory=dict)
    # The buttons that have each label.
    buttons: dict = field(default_factory=dict)


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.html = response, response.status_code, response.text
        self.forms, self.links, self.tags, self.tickets = [], {}, set(), []
        self._words, self._open, self._suffix = [], {}, ""
        self.feed(re.sub(r"\r\n?", "\n", self.html))  # as a browser does
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        self._open[tag] = given, len(self._words)
        name = given.get("name", "")
        if tag == "form":
            self.forms.append(Form(given["action"]))
            self._suffix = ""
        elif name == "item":
            self.tickets.append(given["value"])
            if given["type"] == "hidden" or "checked" in given:
                self.forms[-1].fields.setdefault("item", []).append(given["value"])
        elif tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            self.forms[-1].fields[name] = given.get("value", "on" if "checked" in given else "")
        if name.startswith("reason"):  # the buttons after it belong to the same card
            self._suffix = name.removeprefix("reason")

    def handle_data(self, data):
        self._words.append(data)

    def handle_endtag(self, tag):
        given, start = self._open[tag]
        content = "".join(self._words[start:])
        if tag == "a":
            self.links.setdefault(content, given["href"])
        elif tag == "button":
            self.forms[-1].buttons.setdefault(content, []).append({**given, "suffix": self._suffix})
        elif tag == "textarea" and "name" in given:
            self.forms[-1].fields[given["name"]] = content.removeprefix("\n").replace("\n", "\r\n")
        elif tag == "option":
            name = self._open["select"][0]["name"]
            if "selected" in given or name not in self.forms[-1].fields:
                self.forms[-1].fields[name] = given.get("value", content)
        elif tag not in ("bdi", "mark", "span", "code", "b"):
            self._words.append(" ")


class Reviewer:
    def __init__(self, app, origin=ORIGIN):
        self.client = TestClient(app, origin)
        self.origin, self.urls = origin, []

    def _read(self, response):
        self.urls += [str(step.url) for step in (*response.history, response)]
        return Page(response)

    def open(self, url):
        return self._read(self.client.get(url))

    def post(self, url, fields, **headers):
        return self._read(self.client.post(url, data=fields, headers={"origin": self.origin, **headers}))

    def press(self, page, label, /, nth=0, **typed):
        form, button = [(form, one) for form in page.forms for one in form.buttons.get(label, ())][nth]
        typed = {name + button["suffix"] * (name in ("reason", "class")): typed[name] for name in typed}
        own = {button["name"]: button["value"]} if "name" in button else {}
        return self.post(button.get("formaction", form.action), {**form.fields, **own, **typed})

    def press_for_many(self, page, label, /, **typed):
        return self.press(page, label, -1, **{"item": page.tickets, **typed})

    def sign_in(self, token=TOKEN, at="/"):
        return self.press(self.open(at), "Sign in", token=token)


def refund_tool(store, namespace="tenants/kiln"):
    """A guarded tool, and the list of the orders that it has refunded."""
    refunded, support = [], store.agent("support", namespace=namespace)
    terms = {"action_type": "refund", "recipient": "{to}", "scope": "support", "currency": "EUR"}

    @support.guard(target_resource="orders/{order}", amount="{euros}", **terms)
    def refund(order, to=ADDRESS, euros=180):
        refunded.append(order)

    return refund, refunded


def ask(tool, *arguments):
    with suppress(ApprovalRequired):
        tool(*arguments)


def signed(store, event):
    """Who the log says did that, and why."""
    return [(entry.detail.get("by"), entry.detail.get("reason")) for entry in store.log(event=event)]
