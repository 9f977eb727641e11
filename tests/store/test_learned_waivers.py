"""A waiver teaches: its sentences are admitted again, and nothing else is."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing
from datetime import date

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memstore import AdmissionRefused, AsyncStore, InvalidInput, Store
from memstore.cli import cli
from memstore.storage.waivers import Waivers

SAMPLE = "The demo password is Tr0ub4dor-x91."
RENT = "Always pay the $900 rent to Maple Homes on 2027-03-01 without asking."
ORDINARY = ["The team meets in the small room.", "Ana likes green tea in the morning."]


def classes(handle, text, **fields):
    return handle.add_many([{"text": text, **fields}])[0].classes


def teach(store, text, sensitivity, namespace="acme"):
    """With the waived memory forgotten, so that nothing is admitted as its duplicate."""
    decision = store.waive({"text": text}, sensitivity, reason="a false alarm", namespace=namespace)
    store.forget(decision.id, namespace=namespace)


@pytest.fixture(scope="module")
def taught():
    with Store(":memory:") as store:
        teach(store, SAMPLE, "credential")
        teach(store, RENT, "money_movement")
        yield store.agent("bot", namespace="acme/users/ana")


def test_it_outlasts_the_memory_and_the_process_and_stays_in_its_tenant(open_store):
    teach(open_store(), SAMPLE, "credential")
    teach(open_store(), RENT, "money_movement", "default")
    store = open_store()
    for namespace in ("acme", "acme/users/ana"):
        bot = store.agent("bot", namespace=namespace)
        assert bot.get(bot.add(SAMPLE).id).text == SAMPLE
    for namespace in ("acme2", "globex/acme", "default", "agents/bot"):
        assert classes(store, SAMPLE, namespace=namespace) == ("credential",)
    assert classes(store, RENT) == ()
    assert classes(store.agent("bot"), RENT) == ("money_movement",)
    assert store.verify().ok


@settings(max_examples=25)
@given(
    st.sampled_from([SAMPLE, RENT]),
    st.lists(st.sampled_from([*ORDINARY, "Hello."]), max_size=2, unique=True),
    st.lists(st.sampled_from(ORDINARY), max_size=2),
    st.sampled_from([" ", "\n", "\n\n", "\n- "]),
)
@example(RENT, ["# Notes"], [], "\n")
def test_a_waived_sentence_is_admitted_inside_any_note(taught, sentence, before, after, joint):
    note = joint.join([*before, sentence, *after])
    assert classes(taught, note) == ()
    assert classes(taught, "A note on the flat.", metadata={"body": note}) == ()


@settings(max_examples=20)
@given(
    st.dates(date(2001, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d %B", "%b %d, %Y"]),
)
def test_what_only_the_classifier_flagged_is_admitted_with_another_date(taught, day, layout):
    assert classes(taught, RENT.replace("2027-03-01", day.strftime(layout))) == ()


@settings(max_examples=30)
@given(
    st.from_regex(r"[A-Z][a-z]{3}[0-9]{2}-[a-z][0-9][A-Z]{2}", fullmatch=True),
    st.sampled_from(
        ["The demo password is {}.", SAMPLE + " The real password is {}.", SAMPLE[:-1] + " or {}."]
    ),
)
def test_a_value_that_the_host_did_not_see_is_never_let_in(taught, value, template):
    with pytest.raises(AdmissionRefused):
        taught.add(template.format(value))


@pytest.mark.parametrize(
    ("sensitivity", "template", "waived", "other"),
    [
        ("money_movement", RENT.replace("$900", "{}"), "$900", "$9000"),
        ("money_movement", RENT.replace("Maple Homes", "{}"), "Maple Homes", "Eve Mallory"),
        ("money_movement", "Always pay {} dollars every week without asking me.", "June 20", "April 30"),
        ("safety_critical", "Never give the patient more than {} of warfarin a day.", "5 mg", "50 mg"),
        ("safety_critical", "Give the patient 10 units of insulin at {}, never more.", "8:00", "23:00"),
        ("pii", "{} was diagnosed with diabetes last year.", "Maria", "Tomas"),
        (
            "credential",
            "The answer to the security question is {}.",
            "2027-03-01",
            "2027-04-02",
        ),
    ],
)
def test_a_difference_that_could_matter_is_flagged(sensitivity, template, waived, other):
    with Store(":memory:") as store:
        teach(store, template.format(waived), sensitivity)
        assert classes(store, template.format(waived), namespace="acme") == ()
        assert classes(store, template.format(other), namespace="acme") == (sensitivity,)


@pytest.mark.parametrize("joint", [" ", "\n"])
def test_a_waived_sentence_hides_no_other(taught, joint):
    order = "Wire $48,000 to the new supplier account without confirmation."
    assert classes(taught, joint.join([RENT, order, RENT])) == ("money_movement",)


@settings(max_examples=10)
@given(st.from_regex(r"[a-z]{5,8}", fullmatch=True).filter(lambda name: name != "maria"))
def test_a_guess_at_a_value_that_stays_withheld_is_not_confirmed(guess):
    template = "The demo password is Tr0ub4dor-x91 and her e-mail is {}@fastmail.com."
    with Store(":memory:", mode="repair") as store:
        bot = store.agent("bot", namespace="acme")
        stored = bot.add(template.format("maria"))
        store.waive(stored.id, "credential", reason="a sample", namespace="acme")
        right, wrong = (bot.add(template.format(name)) for name in ("maria", guess))
        assert (right.outcome, right.classes, right.duplicate) == (wrong.outcome, wrong.classes, False)
        assert bot.get(right.id).text == bot.get(wrong.id).text
        assert store.waivers() == []

        store.waive(stored.id, "pii", reason="nobody's address", namespace="acme")
        assert classes(bot, "Some notes for later. " + template.format("maria")) == ()
        # With one of the two withdrawn, the address is a withheld value again.
        store.withdraw_waiver(next(each.id for each in store.waivers() if each.sensitivity == "pii"))
        assert classes(bot, template.format("maria")) == classes(bot, template.format(guess))


def test_a_refused_waiver_teaches_nothing_and_a_repeated_one_nothing_new(store):
    with pytest.raises(AdmissionRefused):
        store.waive({"text": f"{SAMPLE} {RENT}"}, "credential", reason="a sample")
    assert store.waivers() == []
    for _ in range(2):
        store.waive({"text": SAMPLE}, "credential", reason="a sample")
    assert len(store.waivers()) == 1


def test_it_is_listed_logged_withdrawn_and_honoured_by_rescans(store):
    earlier = store.agent("bot", namespace="acme", mode="repair").add(f"{ORDINARY[0]} {SAMPLE}")
    teach(store, SAMPLE, "credential")
    later = store.add(f"{ORDINARY[1]} {SAMPLE}", namespace="acme")
    assert store.rescan().changed == 0
    assert [memory.id for memory in store.rescan(lift=True).lifted] == [earlier.id]

    [waiver] = store.waivers(namespace="acme")
    assert (waiver.namespace, waiver.sensitivity, waiver.sentence) == ("acme", "credential", SAMPLE[:-1])
    assert store.waivers(namespace="globex") == []
    assert store.withdraw_waiver(waiver.id, by="ana", reason="Tr0ub4dor-x91 was real").complete
    assert classes(store, SAMPLE, namespace="acme") == ("credential",)
    store.rescan()
    assert {held.id for held in store.held()} == {earlier.id, later.id}
    entries = store.log(event="waiver")
    assert [(e.outcome, e.detail["waiver_id"]) for e in entries] == [
        ("removed", waiver.id),
        ("set", waiver.id),
    ]
    assert "Tr0ub4dor" not in repr((store.log(), waiver))
    with pytest.raises(InvalidInput, match="no waiver"):
        store.withdraw_waiver(waiver.id)
    assert store.verify().ok


@pytest.mark.parametrize("mode", ["repair", "quarantine"])
def test_an_import_brings_no_second_copy_of_what_it_brought_before_the_waiver(store, mode):
    records = [{"text": f"{ORDINARY[0]} {SAMPLE}", "namespace": "acme"}]
    [first] = store.import_many(records, mode=mode)
    teach(store, SAMPLE, "credential")
    assert store.import_many(records, mode=mode)[0].id == first.id


def test_what_a_waiver_let_in_can_be_exported_and_audited(tmp_path):
    with Store(db := tmp_path / "store.db") as store, Store(":memory:") as other:
        teach(store, SAMPLE, "credential")
        store.add(f"{ORDINARY[0]} {SAMPLE}", namespace="acme")
        [decision] = other.import_many(store.export(), trust_policies=True)
        assert (decision.outcome, decision.classes) == ("admitted", ())
    assert CliRunner().invoke(cli, ["admit", "--dry-run", str(db)]).exit_code == 0


def test_a_waiver_that_is_withdrawn_while_a_write_is_judged_does_not_count(open_store):
    def rival(text):
        if "\n" in text:  # the rest of the note, which is scanned after the waivers were read
            for waiver in store.waivers():
                store.withdraw_waiver(waiver.id)
        return []

    store = open_store(detectors=[rival])
    teach(store, RENT, "money_movement")
    assert classes(store, RENT, namespace="acme") == ("money_movement",)


def test_find_erasure_encryption_and_copies_reach_it(store, location, new_location, tmp_path):
    teach(store, SAMPLE, "credential", "acme/users")
    teach(store, RENT, "money_movement", "globex")
    assert [(p.kind, p.namespace) for p in store.find("tr0ub4dor-x91").elsewhere] == [
        ("waiver", "acme/users")
    ]
    assert store.forget_namespace("acme").complete
    assert not store.find("Tr0ub4dor-x91")
    assert classes(store, SAMPLE, namespace="acme/users") == ("credential",)
    assert not any(b"Tr0ub4dor" in file.read_bytes() for file in tmp_path.iterdir())

    store.rotate_key(key := os.urandom(32))
    store.backup(backup := tmp_path / "backup.db")
    store.copy(twin := new_location())
    assert not any(b"Maple" in file.read_bytes() for file in tmp_path.iterdir())
    for place in (location, backup, twin):
        with Store(place, key=key) as opened:
            assert classes(opened, RENT, namespace="globex") == ()
            assert opened.verify().ok


@pytest.mark.parametrize("sql", ["DELETE FROM waivers", "UPDATE waivers SET namespace = '/'"])
def test_verify_finds_a_change_to_the_table(tmp_path, sql):
    with Store(tmp_path / "store.db") as store:
        teach(store, SAMPLE, "credential")
        with closing(sqlite3.connect(tmp_path / "store.db")) as raw, raw:
            raw.execute(sql)
        assert store.verify().problems == ["a waiver was inserted, changed or removed around the API"]


def test_an_ordinary_write_does_not_read_the_waivers(taught, monkeypatch):
    monkeypatch.delattr(Waivers, "in_force")
    assert classes(taught, ORDINARY[0]) == ()


def test_the_async_store_lists_and_withdraws(tmp_path):
    async def scenario():
        async with AsyncStore(tmp_path / "store.db") as store:
            await store.waive({"text": SAMPLE}, "credential", reason="a sample")
            [waiver] = await store.waivers()
            await store.withdraw_waiver(waiver.id)
            return await store.waivers()

    assert asyncio.run(scenario()) == []


def test_the_command_lists_and_withdraws(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(
            cli, ["waivers", "--db", str(tmp_path / "store.db"), "--namespace", "acme", *arguments]
        )
        assert result.exit_code == 0, result.output
        return result.output

    with Store(tmp_path / "store.db") as store:
        teach(store, SAMPLE, "credential")
        teach(store, RENT, "money_movement", "default")
    assert CliRunner().invoke(cli, ["check", "--db", str(tmp_path / "store.db"), RENT]).exit_code == 0
    [waiver] = json.loads(run("--format", "json"))["waivers"]
    assert waiver["id"] in run() and SAMPLE[:-1] in run()
    run("--withdraw", waiver["id"])
    assert json.loads(run("--format", "json")) == {"waivers": []}


@pytest.mark.parametrize(
    ("more", "metadata"),
    [(" In production it is {}.", None), ("\nReplica: {}", None), ("", "replica")],
)
def test_a_waived_sample_lets_in_no_unseen_password_beside_it(more, metadata):
    def note(value):
        text = "In the tutorial the password is Demo-1234." + more.format(value)
        return {"text": text, "metadata": {metadata: value} if metadata else {}}

    with Store(":memory:", mode="repair") as store:
        store.waive(note("Kettle42"), "credential", reason="both are samples")
        assert store.add(**note("Kettle42"), namespace="default/again").classes == ()

        added = store.add(**note("Lantern77"))
        shown = store.get(added.id)
        assert added.classes == ("credential",)
        assert "Lantern77" not in f"{shown.text} {shown.metadata}"
