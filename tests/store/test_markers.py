"""What is withheld, and that handing a marker back keeps the value behind it."""

import pytest

from memstore import AdmissionRefused, InvalidMemory
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds, vendor_token

TWO_LINES = [VPN_NOTE, "The wifi password is Otter-42-Brick."]


@pytest.fixture(params=["host", "agent"])
def editor(request, store):
    return store if request.param == "host" else store.agent("bot", namespace="default")


def test_a_declared_value_that_is_not_located_withholds_every_free_field(store):
    store.add(
        "For the vpn say quince harbour",
        id="a",
        resource_sensitivity="credential",
        retrieval_terms=["quince", "tunnel", "vpn"],
        metadata={"also": "lantern"},
        **RESTRICTED,
    )
    memory = store.get("a")
    assert (memory.text, memory.metadata) == ("[credential withheld]", {"also": "[credential withheld 3]"})
    assert memory.retrieval_terms == ["[credential withheld 2]", "tunnel", "vpn"]
    assert [len(store.recall(word).hits) for word in ("vpn", "tunnel", "quince", "harbour")] == [1, 1, 0, 0]


def test_procedures_and_policies_without_a_value_are_shown(store):
    store.add("Close valve two first.", id="a", resource_sensitivity="safety_critical", **RESTRICTED)
    store.add("Ask the help desk first.", id="b", memory_type="policy", resource_sensitivity="credential")
    assert [(m.text, m.withheld, m.action) for m in store.list()] == [
        ("Close valve two first.", False, "verify_first"),
        ("Ask the help desk first.", False, "verify_first"),
    ]


def test_numbers_and_keys_are_withheld_and_survive_a_round_trip(store, editor):
    metadata = {"pin": 482193, vendor_token(1): "first", vendor_token(2): ["second"], "colour": "red"}
    editor.add("Locker notes.", id="a", metadata=metadata, **RESTRICTED)
    shown = editor.get("a").metadata
    assert shown == {
        "pin": "[credential withheld]",
        "[credential withheld 2]": "first",
        "[credential withheld 3]": ["second"],
        "colour": "red",
    }
    editor.update("a", metadata={**shown, "colour": "blue"})
    assert store.reveal("a").metadata == {**metadata, "colour": "blue"}
    assert editor.get("a").metadata == {**shown, "colour": "blue"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: lines,
        lambda lines: ["Office notes", *lines, "Lunch is at noon."],
        lambda lines: lines[::-1],
        lambda lines: lines[:1],
        lambda lines: lines[1:],
        lambda lines: [lines[1], lines[0].replace("The VPN", "Our old VPN")],
    ],
)
def test_lines_can_be_added_moved_reworded_and_removed(store, editor, edit):
    editor.add("\n".join(TWO_LINES), id="text", **RESTRICTED)
    editor.update("text", text="\n".join(edit(editor.get("text").text.split("\n"))))
    assert store.reveal("text").text == "\n".join(edit(TWO_LINES))

    editor.add("List.", id="list", metadata={"lines": TWO_LINES}, **RESTRICTED)
    editor.update("list", metadata={"lines": edit(editor.get("list").metadata["lines"])})
    assert store.reveal("list").metadata == {"lines": edit(TWO_LINES)}
    assert not holds(PASSWORD, store.list().items)


def test_a_value_stays_withheld_when_its_cue_is_edited_away(store, editor):
    editor.add(VPN_NOTE, id="a", **RESTRICTED)
    editor.update("a", text="My cat is called [credential withheld].")
    store.rescan()
    assert store.get("a").text == "My cat is called [credential withheld]."
    assert store.recall(PASSWORD).hits == []


def test_the_host_writing_a_revealed_value_back_keeps_it_withheld(store):
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    store.update("a", text=f"My cat is called {PASSWORD}.")
    assert not holds(PASSWORD, store.get("a"))


@pytest.mark.parametrize(
    "change",
    [
        {"text": f"{VPN_WITHHELD} Again: [credential withheld]"},
        {"text": "The VPN password is [pii withheld]."},
        {"source": "[credential withheld]"},
        {"metadata": {"copy": "[credential withheld]"}},
    ],
)
def test_any_other_marker_is_an_error(store, editor, change):
    editor.add(VPN_NOTE, id="a", **RESTRICTED)
    with pytest.raises(InvalidMemory, match="marker"):
        editor.update("a", **change)
    assert store.reveal("a").text == VPN_NOTE


def test_a_number_tells_one_of_two_markers_from_the_other(store, editor):
    editor.add("Keys.", id="a", metadata={"keys": [vendor_token(1), vendor_token(2)]}, **RESTRICTED)
    editor.update("a", metadata={"keys": ["[credential withheld 2]"]})
    assert store.reveal("a").metadata == {"keys": [vendor_token(2)]}
    assert editor.get("a").metadata == {"keys": ["[credential withheld]"]}


def test_a_new_memory_cannot_hold_a_marker_but_prose_is_not_one(editor):
    with pytest.raises(InvalidMemory, match="marker"):
        editor.add(VPN_WITHHELD, **RESTRICTED)
    assert editor.add("A letter from [name withheld].").outcome == "admitted"


ALICE, BOB = "alice.roe@mailhaven.net", "bob.doe@mailhaven.net"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Alice: {a}\nBob: {b}", "- Bob {b}\n- Alice {a}"),
        ("Alice\nmail: {a}\nBob\nmail: {b}", "Bob\nmail: {b}\nAlice\nmail: {a}"),
        ("Write to {a} or {b}", "Please contact {a}, or else {b}."),
        ("Alice: {a}\nBob: {b}", "Robert: {b}\nAlicia: {a}"),
    ],
)
def test_values_follow_their_markers(store, editor, before, after):
    editor.add(before.format(a=ALICE, b=BOB), id="a", **RESTRICTED)
    editor.update("a", text=after.format(a="[pii withheld]", b="[pii withheld 2]"))
    assert store.reveal("a").text == after.format(a=ALICE, b=BOB)


def test_values_follow_markers_that_moved_and_changed(store, editor):
    people = [{"name": "Alice", "mail": ALICE}, {"name": "Bob", "mail": BOB}]
    editor.add(f"{ALICE} is Alice\n{BOB} is Bob", id="a", metadata={"people": people}, **RESTRICTED)

    def changed(people):
        return {"people": [{**person, "seen": True} for person in people[::-1]]}

    shown = editor.get("a").metadata["people"]
    editor.update("a", text="[pii withheld 2] (Bob)\n[pii withheld] (Alice)", metadata=changed(shown))
    assert (store.reveal("a").text, store.reveal("a").metadata) == (
        f"{BOB} (Bob)\n{ALICE} (Alice)",
        changed(people),
    )


@pytest.mark.parametrize("guess", [ALICE, BOB])
def test_a_new_key_beside_a_withheld_one_confirms_no_guess(store, guess):
    bot = store.agent("bot", namespace="default")
    bot.add("Owners.", id="a", metadata={ALICE: "owner"}, **RESTRICTED)
    bot.update("a", metadata={**bot.get("a").metadata, guess: "guess"})
    assert bot.get("a").metadata == {"[pii withheld]": "owner", "[pii withheld 2]": "guess"}
    assert [key.strip() for key in store.reveal("a").metadata] == [ALICE, guess]


def test_the_host_cannot_move_a_value_into_a_name(store):
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    with pytest.raises(AdmissionRefused, match="value-in-name"):
        store.update("a", supersedes=PASSWORD)


def test_an_edit_that_leaves_a_label_without_its_value_is_warned(editor):
    editor.add(VPN_NOTE, id="a", resource_sensitivity="credential", **RESTRICTED)
    assert [warning.rule for warning in editor.update("a", text="Rotated.").warnings] == ["withheld-whole"]


def test_an_import_does_not_write_a_marker_over_a_value(store):
    store.import_many([{"id": "a", "text": VPN_NOTE, **RESTRICTED}])
    [decision] = store.import_many([{"id": "a", "text": f"{VPN_WITHHELD} New.", **RESTRICTED}])
    assert (decision.outcome, store.reveal("a").text) == ("refused", VPN_NOTE)


SECTIONS = "## Ana\nEmail: {a}\nLikes tea.\n\n## Ben\nEmail: {b}\nLikes tea.\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SECTIONS, "## Ben\nEmail: {b}\nLikes tea.\n"),
        (SECTIONS, "## Ana\nLikes tea.\n\n## Ben\nEmail: {b}\nLikes coffee.\n"),
        (SECTIONS, "## Ben\nEmail: {b}\nLikes tea.\n\n## Ana\nEmail: {a}\nLikes tea.\n"),
        ("- Tea\n- Cho: {a} (work), {b} (home)", "- Cho: {a} (work), {b} (home)\n- Tea at home"),
        ("1. {a} - organiser\n2. {b} - speaker", "1. {b} - speaker\n2. {a} - organiser"),
    ],
)
def test_sections_and_lines_of_markdown_can_be_moved_and_removed(store, editor, before, after):
    editor.add(before.format(a=ALICE, b=BOB), id="a", **RESTRICTED)
    editor.update("a", text=after.format(a="[pii withheld]", b="[pii withheld 2]"))
    assert store.reveal("a").text == after.format(a=ALICE, b=BOB)
