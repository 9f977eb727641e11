"""A ref names one value for as long as that value stands, and tells nothing about it."""

import json
import re
import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore import InvalidInput, InvalidMemory, Store, ValueNotFound
from tests.formats.freeze import FOLDER
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, holds, secrets

M = "[credential withheld]"
TWO = "staging password: Tq1!vmz2Lp\nprod password: Tq2!vmz2Lp"


@pytest.fixture
def bot(store):
    return store.agent("bot", namespace="default")


def refs(handle, name="a"):
    return [value.ref for value in handle.get(name).values]


def test_each_marker_has_a_ref_and_a_label_that_tells_it_apart(store, bot):
    metadata = {"db": {"pin": 482193}, "ana.reis@mailbox.org": {"password": PASSWORD}}
    bot.add(TWO, id="a", metadata=metadata, **RESTRICTED)
    found = bot.recall("password")
    values = found.hits[0].values
    assert [(store.resolve(value.ref), value.sensitivity, value.label) for value in values] == [
        ("Tq1!vmz2Lp", "credential", "staging password: …"),
        ("Tq2!vmz2Lp", "credential", "prod password: …"),
        ("482193", "credential", "metadata.db.pin"),
        ("ana.reis@mailbox.org", "pii", "metadata.[pii withheld]"),
        (PASSWORD, "credential", "metadata.[pii withheld].password"),
    ]
    assert all(
        value.ref in found.to_prompt() and value.ref in json.dumps(found.to_dict()) for value in values
    )
    assert [entry.detail["ref"] for entry in store.log(event="resolve")][::-1] == refs(bot)
    assert not holds(PASSWORD, store.log())
    assert store.reveal("a").values == []


def test_a_reader_cleared_for_a_passage_gets_a_ref_for_the_secret_inside_it(store):
    store.add(f"Quince. {VPN_NOTE}", id="a", resource_sensitivity="pii", **RESTRICTED)
    cleared = store.agent("aide", namespace="default", clearance=["pii"])
    assert list(map(store.resolve, [*refs(store), *refs(cleared)])) == [f"Quince. {VPN_NOTE}", PASSWORD]


def test_a_ref_outlasts_what_keeps_its_value(store, bot, new_location):
    bot.add(TWO, id="a", **RESTRICTED)
    staging, prod = refs(bot)
    bot.update(
        "a", text=f"Logins\nProd password: [credential withheld 2]\nStaging password: {M}", source="chat"
    )
    store.update("a", text=store.reveal("a").text + "\nAsk Tom.")
    store.rescan(lift=True)
    store.compact()
    assert refs(bot) == [prod, staging]
    store.copy(elsewhere := new_location())
    with Store(elsewhere) as copy:
        assert copy.resolve(prod) == "Tq2!vmz2Lp"


ENDINGS = {
    "changed": lambda store, bot: bot.update("a", text="The VPN password is Otter-42-Brick."),
    "lengthened": lambda store, bot: store.update("a", text=f"The VPN password is {PASSWORD}2."),
    "recased": lambda store, bot: store.update("a", text=f"The VPN password is {PASSWORD.upper()}."),
    "erased": lambda store, bot: (bot.forget("a"), bot.add(VPN_NOTE, id="a", **RESTRICTED)),
    "held": lambda store, bot: store.configure(rules="strict"),
    "expired": lambda store, bot: bot.update("a", expires_at="2001-01-01"),
    "superseded": lambda store, bot: store.add("Rotated.", namespace=bot.namespace, supersedes="a"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_ref_whose_value_is_gone_is_an_error(store, bot, ending):
    bot.add(VPN_NOTE, id="a", priority="high")
    [ref] = refs(bot)
    ENDINGS[ending](store, bot)
    with pytest.raises(
        ValueNotFound, match=ending if ending in ("held", "expired", "superseded") else "changed"
    ):
        store.resolve(ref)


def test_a_ref_confirms_no_guess(bot):
    bot.add(VPN_NOTE, id="a", **RESTRICTED)
    [ref] = refs(bot)
    bot.update("a", text=f"The VPN password is {M}.\nThe wifi password is {PASSWORD}.")
    assert len(set(refs(bot))) == 2
    bot.update("a", text=VPN_NOTE)
    assert ref not in refs(bot)


@pytest.mark.parametrize("ref", [PASSWORD, "memref_short", None, "memref_" + "a" * 17])
def test_what_is_no_ref_is_refused_and_not_repeated(store, ref):
    with pytest.raises(InvalidInput) as raised:
        store.resolve(ref)
    assert PASSWORD not in str(raised.value)


def test_a_store_of_format_1_has_refs_that_last(tmp_path):
    with Store(shutil.copy(FOLDER / "1-plain.db", tmp_path)) as store:
        before = refs(store, "badge")
        store.update("badge", text=store.get("badge").text + " On Monday.")
        assert (refs(store, "badge"), store.resolve(before[0])) == (before, "BDG-40417")


@given(st.lists(secrets, min_size=1, max_size=3, unique_by=lambda secret: secret.value), st.data())
def test_through_any_edits_a_ref_gives_its_first_value_or_an_error(first, data):
    with Store(":memory:") as store:
        bot, known = store.agent("bot", namespace="default"), {}
        bot.add("\n".join(secret.sentence for secret in first), id="a", **RESTRICTED)
        for _ in range(4):
            memory, real = bot.get("a"), store.reveal("a").text
            values = [known.setdefault(value.ref, store.resolve(value.ref)) for value in memory.values]
            assert re.sub(r"\[\w+ withheld[ \d]*\]", lambda _: values.pop(0), memory.text) == real  # noqa: B023
            for ref, value in known.items():
                with suppress(ValueNotFound):
                    assert store.resolve(ref) == value
            lines = data.draw(st.permutations(data.draw(st.sampled_from([memory.text, real])).split("\n")))
            lines = [*lines[data.draw(st.integers(0, 1)) :], data.draw(secrets).sentence]
            with suppress(InvalidMemory):
                bot.update("a", text="\n".join(lines))
