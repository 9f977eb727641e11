"""A known value is found however it is spelt, by every reader, and the text around it is left alone."""

import base64
import csv
import html
import io
import json
import quopri
import shlex
from unittest.mock import patch
from urllib.parse import quote, quote_plus

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memstore import Store
from memstore.model.classes import MARKER
from memstore.values import matcher
from memstore.values.scrubber import Scrubber
from tests.samples import RESTRICTED
from tests.values.test_use import allow_call, allow_use, remember, streamed, tool


def b64(data):
    return base64.b64encode(data).decode()


def in_csv(text):
    csv.writer(row := io.StringIO(), lineterminator="", quoting=csv.QUOTE_ALL).writerow([text])
    return row.getvalue()


# Each of these can be undone, and so can stand around another.
ENCODINGS = {
    "plain": str,
    "url": lambda text: quote(text, safe=""),
    "json": json.dumps,
    "python": ascii,
    "bytes": lambda text: str(text.encode()),
    "html": html.escape,
    "xml": lambda text: "".join(f"&#{ord(char)};" for char in text),
    "mail": lambda text: quopri.encodestring(text.encode()).decode(),
    "shell": shlex.quote,
    "shell-backslash": lambda text: "'" + text.replace("'", "'\\''") + "'",
    "sql": lambda text: "'" + text.replace("'", "''") + "'",
    "csv": in_csv,
    "hex": lambda text: text.encode().hex(),
    "hex-spaced": lambda text: text.encode().hex(" ").upper(),
    "base64": lambda text: b64(text.encode()),
    "base64-url": lambda text: base64.urlsafe_b64encode(f"u:{text}".encode()).decode().rstrip("="),
    "base64-lines": lambda text: base64.encodebytes(text.encode()).decode().strip(),
}
OTHERS = {
    "upper": str.upper,
    "lower": str.lower,
    "no-spaces": lambda text: text.replace(" ", ""),
    "form": quote_plus,
    "utf-16-in-hex": lambda text: text.encode("utf-16-be").hex(),
    "utf-16-in-base64": lambda text: b64(text.encode("utf-16-le")),
    "utf-16-printed": lambda text: str(text.encode("utf-16")),
}
SPELLINGS = ENCODINGS | OTHERS
VALUE = 'Tq7 it\'s "v&m" z2Lp/Kü'
BEFORE, AFTER = "The printer said ~ ", " ~ and went on."
values = st.text(st.sampled_from("JKVWjkvwz7 /+&?%\\\"'üß密я!=<"), min_size=4, max_size=40).map(
    "Zq{}Jz".format
)


@pytest.fixture
def bot(store):
    allow_call(store), allow_use(store)
    return store.agent("bot")


@pytest.mark.parametrize("value", [VALUE, "a'b\"1 !"])
def test_a_tool_that_returns_its_value_in_any_spelling_gives_its_ref(bot, value):
    ref = remember(bot, value=value)
    spellings = {**SPELLINGS, "base64-of-json": lambda text: b64(json.dumps(text).encode())}
    result = tool(bot, lambda v: {name: spell(v) for name, spell in spellings.items()})[0]("vpn.example", ref)
    assert [name for name, text in result.items() if ref not in text or len(text) > len(ref) + 14] == []


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be"])
def test_bytes_in_utf_16_stay_so(bot, codec):
    ref = remember(bot, value=VALUE)
    result = tool(bot, lambda v: f"sent {v} today".encode(codec))[0]("vpn.example", ref)
    assert result.decode(codec) == f"sent {ref} today"


def test_an_everyday_word_is_hunted_in_a_result_and_not_in_prose(store, bot):
    ref = remember(bot, value="welcome")
    assert tool(bot, lambda v: f"{v.upper()}, towel comes")[0]("vpn.example", ref) == f"{ref}, towel comes"
    store.add("You are welcome. d2VsY29tZQ==", id="b", metadata={"password": "welcome"}, **RESTRICTED)
    assert store.get("b").text == "You are welcome. [credential withheld]"


def test_an_escaped_copy_in_metadata_is_withheld(store):
    metadata = {"html": "<b>plum7&amp;Kettle</b>"}
    store.add("The VPN password is plum7&Kettle.", id="a", metadata=metadata, **RESTRICTED)
    assert MARKER.sub("*", store.get("a").metadata["html"]) == "<b>*</b>"


def test_an_array_that_prints_only_its_ends_is_looked_into(bot):
    ref = remember(bot, value=VALUE)
    rows = ["nothing"] * 1000
    assert isinstance(tool(bot, lambda v: np.array([*rows, v, *rows]))[0]("vpn.example", ref), str)
    assert tool(bot, lambda v: np.array(rows))[0]("vpn.example", ref).tolist() == rows


def test_a_large_value_is_taken_out(bot):
    value = "Zq7" * 20 + "".join(f"{n:x}Jz" for n in range(7000))
    ref = remember(bot, value=value)
    assert tool(bot, lambda v: f"sent {b64(v.encode())}.")[0]("vpn.example", ref) == f"sent {ref}."


@given(values, st.sampled_from(sorted(SPELLINGS)), st.sampled_from(sorted(ENCODINGS)))
def test_no_reader_is_shown_a_value_that_is_spelt_two_deep(value, inner, outer):
    def spelt(text):
        return ENCODINGS[outer](SPELLINGS[inner](text))

    text = BEFORE + spelt(value) + AFTER
    # What a spelling adds by itself: its quotes, prefix and padding.
    frame = len(spelt("x '")) + 4

    def check(shown, replacement):
        assert shown.startswith(BEFORE) and shown.endswith(AFTER) and replacement in shown
        assert len(shown.replace(replacement, "")) <= len(BEFORE + AFTER) + frame

    with Store(":memory:") as store:
        allow_call(store), allow_use(store)
        bot = store.agent("bot")
        ref = remember(bot, value=value)
        check(tool(bot, lambda v: BEFORE + spelt(v) + AFTER)[0]("vpn.example", ref), ref)
        check(streamed(Scrubber({ref: value}), (text[at : at + 16] for at in range(0, len(text), 16))), ref)
        store.add(text, id="copy", metadata={"password": value}, **RESTRICTED)
        check(MARKER.sub("\0", store.get("copy").text), "\0")
        store.configure(mode="off")
        store.add(text, id="alone")
        assert "alone" in [memory.id for memory in store.find(value)]


ESCAPED = """{"url": "/a%20b", "html": "a &amp; b", "mail": "caf=C3=A9", "sql": "it''s \\"so\\""} """
LOOKALIKES = [
    "%41",
    "=4F",
    "=4f",
    "\\n",
    "\\",
    "&lt;",
    "&",
    "''",
    '"',
    "%",
    "=",
    " ",
    "ü",
    "密",
    "4F",
    "n",
    "Kw",
    "82",
]


@settings(max_examples=max(settings().max_examples, 200))
@given(
    st.lists(st.sampled_from(LOOKALIKES), min_size=3, max_size=9).map("".join),
    st.sampled_from(sorted(SPELLINGS)),
    st.lists(st.sampled_from(sorted(ENCODINGS)), max_size=2),
    st.sampled_from(["", "key=", "100%", "CORP\\"]),
)
def test_the_short_cut_for_a_large_text_loses_no_spelling(value, inner, outer, lead):
    text = lead + SPELLINGS[inner](value)
    for name in outer:
        text = ENCODINGS[name](text)
    text, sought = f"{ESCAPED}~ {text} ~{ESCAPED}", matcher.Matcher([value], anywhere=True)
    with patch.object(matcher, "_LARGE_TEXT", 0):
        narrowed = sought.find(text)
    assert narrowed == sought.find(text)


def test_each_copy_in_a_large_text_with_many_escapes_is_taken_out():
    filler, value = ESCAPED * 150, "plum7&Kettle"
    text = filler.join(["", quote(html.escape(value)), " ", b64(value.encode()), ""]).replace("} ", "}~")
    assert Scrubber({"REF": value}).scrub(text).count("REF") == 2


@given(
    st.lists(st.sampled_from(["", " ", "   ", "\n", "\r\n  "]), min_size=12, max_size=12), st.integers(1, 6)
)
def test_a_value_with_extra_spaces_does_not_get_through_a_pipe(gaps, size):
    value = "Zq7vKw2Jx9Qz"
    text = "sent" + "".join(map("".join, zip(value, gaps, strict=True))) + "~ done"
    shown = streamed(Scrubber({"<ref>": value}), (text[at : at + size] for at in range(0, len(text), size)))
    # A finished line is not kept waiting because its last word ends as a value begins.
    allowed = 3 if "\n" in "".join(gaps[:3]) else 0
    assert "".join(shown.split()) in [f"sent{value[:n]}<ref>~done" for n in range(allowed + 1)]


@given(
    st.lists(st.sampled_from(sorted(SPELLINGS)), min_size=2, max_size=3),
    st.sampled_from(["Zq7vKw2Jx9Qz", VALUE]),
)
@example(["hex", "base64"], "Zq7vKw2Jx9Qz")
def test_every_copy_is_taken_out_when_a_text_has_several_spellings(names, value):
    text = " ~ ".join(SPELLINGS[name](value) for name in names)
    assert Scrubber({"<ref>": value}).scrub(text).count("<ref>") == len(names)


@pytest.mark.parametrize("edited", [False, True])
def test_a_rescan_withholds_another_spelling_in_an_old_memory_but_not_a_later_guess(store, bot, edited):
    copies = {"link": "https://vpn.example/go/plum%37%4Bettle", "hex": "70 6c 75 6d 37 4b 65 74 74 6c 65"}
    # As a release that did not know these spellings stored it.
    with patch("memstore.admission.inspection.repeats", return_value=[]):
        bot.add("The VPN password is plum7Kettle.", id="a", metadata=copies, **RESTRICTED)
    assert bot.get("a").metadata == copies
    guess = {"guess": copies["hex"]} if edited else {}
    if edited:
        bot.update("a", metadata=copies | guess)
    assert [store.rescan().changed, store.rescan().changed] == [1, 0]
    withheld = {"link": "https://vpn.example/go/*", "hex": "*"}
    assert {key: MARKER.sub("*", text) for key, text in bot.get("a").metadata.items()} == withheld | guess
