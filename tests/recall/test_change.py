"""Dates, filters, duplicates, and the hint that a write replaces something."""

import json
import pickle
import unicodedata
from dataclasses import asdict
from datetime import date

import pytest
from click.testing import CliRunner

from memstore import InvalidInput, Store
from memstore.cli import cli
from tests.samples import RESTRICTED

NOTES = [
    {"id": "a", "text": "Otter plan.", "updated_at": "2024-01-01", "metadata": {"tags": ["family"], "n": 1}},
    {"id": "b", "text": "Otter trip.", "updated_at": "2025-01-01", "metadata": {"tags": "family", "n": True}},
    {"id": "c", "text": "Otter film.", "updated_at": "2026-01-01", "metadata": {"user": {"level": "gold"}}},
]


def test_the_newer_of_two_facts_is_first_and_both_are_dated(store):
    store.import_many(
        [
            {"text": "The deploy day is Friday.", "updated_at": "2026-03-02T09:00:00Z"},
            {"text": "The deploy day is Tuesday.", "updated_at": "2025-11-20T16:30:00Z"},
        ]
    )
    store.add("The deploy day is Monday.")
    found = store.recall("deploy day")
    assert [hit.text[18:-1] for hit in found.hits] == ["Monday", "Friday", "Tuesday"]
    dates = [json.loads(line)["date"] for line in found.to_prompt().splitlines() if line.startswith("{")]
    assert dates[1:] == ["2026-03-02 09:00 UTC", "2025-11-20 16:30 UTC"]
    assert store.recall("deploy day", k=1).hits[0].text.endswith("Monday.")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"since": "2025-01-01"}, "bc"),
        ({"until": date(2025, 1, 1)}, "a"),
        ({"since": "2024-06-01", "where": {"tags": "family"}}, "b"),
        ({"where": {"tags": "family"}}, "ab"),
        ({"where": {"tags": ["family"]}}, "a"),
        ({"where": {"tags": "fam"}}, ""),
        ({"where": {"n": 1}}, "a"),
        ({"where": {"user.level": "gold"}}, "c"),
        ({"where": {"absent": None}}, ""),
    ],
)
def test_filters_narrow_recall_and_list_alike(store, filters, expected):
    store.import_many(NOTES)
    assert sorted(hit.id for hit in store.recall("otter", **filters).hits) == list(expected)
    assert [memory.id for memory in store.list(**filters)] == list(expected)


def test_a_filter_reaches_past_many_better_matches_and_lifts_no_policy(store):
    store.add("Once an otter passed by the long quiet river.", id="far", metadata={"tags": ["family"]})
    store.add_many({"text": f"Otter {number}."} for number in range(300))
    store.add("No.", memory_type="policy", allowed_action_hint="block", governs={"any_terms": ["otter"]})
    found = store.recall("otter", k=1, where={"tags": "family"})
    assert ([hit.id for hit in found.hits], found.action) == (["far"], "block")


def test_a_filter_matches_only_what_its_reader_may_see(store):
    mail = "ana.reis@mailbox.org"
    store.add("Otter owner.", metadata={"mail": mail, "also": [mail]}, **RESTRICTED)
    cleared = store.agent("aide", namespace="default", clearance=["pii:contact"])
    for where in ({"mail": mail}, {"also": mail}, {"mail": "[pii withheld]"}):
        assert store.recall("otter", where=where).hits == store.list(where=where).items == []
    assert (
        len(cleared.recall("otter", where={"mail": mail}).hits)
        == len(cleared.list(where={"also": mail}))
        == 1
    )


@pytest.mark.parametrize(
    "filters",
    [{"since": "May"}, {"until": "2025-01-01T10:00"}, {"where": "a=b"}, {"where": {"n": {"$gt": 1}}}],
)
def test_a_malformed_filter_is_an_error(store, filters):
    with pytest.raises(InvalidInput, match=next(iter(filters))):
        store.recall("otter", **filters)


def test_the_commands_take_the_filters(store, location):
    store.import_many(NOTES)
    options = [
        "--where",
        "tags=family",
        "--where",
        "n=1",
        "--until",
        "2025-06-01",
        "--format",
        "json",
        "--db",
        str(location),
    ]
    for command, key in ((["recall", "otter"], "hits"), (["list"], "memories")):
        result = json.loads(CliRunner().invoke(cli, [*command, *options]).stdout)
        assert [memory["id"] for memory in result[key]] == ["a"]


@pytest.mark.parametrize(
    "again",
    [lambda t: t + " ", lambda t: t.replace("\n", " \r\n"), lambda t: unicodedata.normalize("NFD", t)],
)
def test_the_same_text_saved_another_way_is_a_duplicate(store, again):
    text = "Likes tea.\nAnd café au lait."
    first = store.add(text)
    assert (store.add(again(text)).id, store.get(first.id).text) == (first.id, text)
    assert not store.add(text.lower()).duplicate


def test_a_write_names_what_it_may_replace_and_merges_nothing(store):
    bot = store.agent("bot")
    bot.add("The deploy day is Tuesday.", id="old")
    bot.add("The deploy script lives in the tools folder and needs a clean tree.")
    bot.add("The deploy day is Sunday.", status="archived")
    bot.add("The deploy day is Monday.", namespace="agents/bot/other")
    decision = bot.add("The deploy day is Friday.", id="new")
    assert (decision.similar, decision.to_dict()["similar"], bot.get("old").status) == (
        ("old",),
        ["old"],
        "active",
    )
    assert bot.update("new", supersedes="old").similar == ()
    assert bot.get("old").status == "superseded"


def test_similar_is_the_same_when_it_is_read_late(location):
    with Store(location) as store:
        old, new = (store.add(f"The deploy day is {day}.") for day in ("Tuesday", "Friday"))
        copied = pickle.loads(pickle.dumps(store.add("The deploy day is Monday.")))
    assert (old.similar, new.similar, asdict(new)["similar"]) == ((), (old.id,), (old.id,))
    assert set(copied.similar) == {old.id, new.id}
