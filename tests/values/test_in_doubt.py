"""In doubt, withhold: a second credential, and a private fact of unclear kind."""

import random
import string
from dataclasses import replace

import pytest

from memstore import Gate, InvalidMemory, Store
from memstore.store.opening import save_configuration
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, holds

GATE = Gate()
FIRST = f"DB password: {PASSWORD}"
PLACES = ["Replica: {}", "If that fails, try {}.", "| standby | {} |", "- reporting: `{}`", "STANDBY={}"]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "second",
    [
        *("fig4Lantern", "Otter-42-Brick", "Xk9#mQ2vL!", "kq7vz2mp9x", "hunter2", "Summer2024!", "48213907"),
        *("xKqPzRtwLm", "bluegarden", "violet-copper-heron-maple", "9f86d081884c7d659a2feaa0c55ad015"),
        *("correct-horse-battery", "Winter-42", "!@#$%^&*"),
    ],
)
def test_whatever_else_could_be_a_credential_is_withheld(place, second):
    assert GATE.withhold(f"{FIRST}\n{place.format(second)}").count(second) == 0


@pytest.mark.parametrize(
    "alphabet", [string.ascii_letters + string.digits + more for more in ("", "!@#$%^&*")]
)
def test_generated_passwords_are_withheld(alphabet):
    rng = random.Random(0)
    seconds = ["".join(rng.choices(alphabet, k=rng.randint(10, 24))) for _ in range(300)]
    shown = [one for one in seconds if one in GATE.withhold(f"{FIRST}\n{rng.choice(PLACES).format(one)}")]
    assert len(shown) <= 3


@pytest.mark.parametrize(
    "line",
    [
        "Replica: db-02.prod.acme.internal:5432",
        "Standby: pg-replica-01, or 10.0.4.17 and fe80::1",
        "Host: zeus01, port 5433, user: app_user2",
        "Runs PostgreSQL 16.2 on ubuntu-22.04 (x86_64) in eu-west-1a, since v2.3.1-rc1.",
        "Moved on 2026-03-15T10:00:00Z; next on 15/03/2027 or 15-Mar-27, at 09:30.",
        r"See /etc/pg/Main16/pg_hba.conf, ~/app2/run.sh, C:\Users\Ana2\app and https://wiki.acme.dev/x/Ab3dE9",
        "Covers orders/A-10442, invoices/inv-2291, memory/* and B-7731.",
        "Fixed in 3cb55c2 (OPS-1423), request id 7c9e6679-7425-40de-944b-e07fc1f90ae7.",
        "Department: procurement\nOwner: Priya\nAccess: read-only\nLimit: 512MB, **important**",
        "Patches: up-to-date",
    ],
)
def test_the_note_stays_useful(line):
    assert GATE.withhold(f"{FIRST}\n\n{line}") == f"DB password: [credential withheld]\n\n{line}"


def test_a_short_number_is_in_doubt_only_beside_a_code():
    assert "9137" not in GATE.withhold("The door PIN is 4821.\n\nBack entrance: 9137")
    assert "9137" in GATE.withhold(f"{FIRST}\n\nReplica: 9137")


@pytest.mark.parametrize(
    ("rest", "shown"),
    [
        (" 5521", " [credential withheld 2]"),
        (" 5521 8834 for the NAS.", " [credential withheld 2] [credential withheld 3] for the NAS."),
        (" 1440 minutes after a reset.", " 1440 minutes after a reset."),
        (". The real one is 48213377.", ". The real one is [credential withheld 2]."),
        (". In production it is bluekettle.", ". In production it is [credential withheld 2]."),
        (". For now it is read-only.", ". For now it is read-only."),
    ],
)
def test_a_password_that_goes_on_or_is_told_again(rest, shown):
    lead = "The router password is "
    assert GATE.withhold(f"{lead}rusty-Gate-9090{rest}") == f"{lead}[credential withheld]{shown}"


def test_without_a_credential_nothing_is_in_doubt(store):
    store.add("Her e-mail is ana.reis@mailbox.org.\nReplica: fig4Lantern", id="a", **RESTRICTED)
    assert store.get("a").text.endswith("fig4Lantern")


def test_it_is_withheld_in_every_field_and_from_search_and_can_be_used(store):
    metadata = {"replica": "fig4Lantern", "user_id": "u8f3K2j9", "rows": 1234567, "run": "deploy-7fK2q"}
    store.add(
        f"{VPN_NOTE} Job deploy-7fK2q.\nSpare: oak9Window", id="deploy-7fK2q", metadata=metadata, **RESTRICTED
    )
    memory = store.get("deploy-7fK2q")
    assert memory.metadata == metadata | {"replica": "[credential withheld 3]"}
    assert [store.resolve(value.ref) for value in memory.values] == [PASSWORD, "oak9Window", "fig4Lantern"]
    assert store.recall("oak9Window").hits == []


def test_an_edit_puts_in_doubt_what_it_adds_and_what_was_there(store):
    store.add("Replica: fig4Lantern", id="a", **RESTRICTED)
    store.update("a", source=VPN_NOTE)
    store.update("a", text=store.get("a").text + "\nSpare: oak9Window")
    assert not any(
        holds(value, store.get("a"), store.history("a")) for value in ("fig4Lantern", "oak9Window")
    )


def test_a_reader_cleared_for_a_passage_does_not_get_what_is_in_doubt_there(store):
    store.add(f"{FIRST}\nReplica: fig4Lantern", id="a", resource_sensitivity="pii", **RESTRICTED)
    shown = store.agent("aide", namespace="default", clearance=["pii"]).get("a").text
    assert shown == "DB password: [credential withheld]\nReplica: [credential withheld 2]"


def test_in_another_store_a_doubt_alone_refuses_no_edit_and_is_withheld():
    stored = {"password": PASSWORD}
    written = GATE.screen_write(GATE.screen_read(stored) | {"spare": "fig4Lantern"}, previous=stored)
    assert written == stored | {"spare": "fig4Lantern"}
    assert GATE.screen_read(written)["spare"] == "[credential withheld 2]"
    with pytest.raises(InvalidMemory, match="would show"):
        GATE.screen_write({"spare": "[credential withheld 2]"}, previous=written)


def test_a_waiver_ends_the_doubt(store):
    store.add(text := f"{FIRST}\nReplica: fig4Lantern", id="a", **RESTRICTED)
    store.waive("a", "credential", reason="Samples.")
    assert store.get("a").text == text


def kinds_that_read(store, text):
    store.add(text, id="a", **RESTRICTED)
    clearances = (["pii:health"], ["pii:private"], ["pii:health", "pii:private"])
    readers = (store.agent("aide", namespace="default", clearance=kinds) for kinds in clearances)
    return next(" ".join(sorted(reader.clearance)) for reader in readers if not reader.get("a").withheld)


@pytest.mark.parametrize(
    "text",
    [
        "Tom is gay and takes PrEP.",
        "Tom is a gay man on Descovy.",
        "Ivy is a refugee with TB.",
        "Max was convicted of fraud and hears voices.",
        "Leo has epilepsy and only dates men.",
    ],
)
def test_a_fact_with_a_part_of_unclear_kind_needs_both_clearances(store, text):
    assert kinds_that_read(store, text) == "pii:health pii:private"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Maya is allergic to peanuts and shellfish.", "pii:health"),
        ("User has type 2 diabetes and takes metformin twice a day.", "pii:health"),
        ("Oksana is undocumented and fears deportation.", "pii:private"),
    ],
)
def test_a_fact_of_one_kind_needs_one(store, text, kind):
    assert kinds_that_read(store, text) == kind


def test_an_upgrade_withholds_what_is_in_doubt_in_every_version(location, monkeypatch):
    with monkeypatch.context() as earlier, Store(location) as store:
        earlier.setattr("memstore.admission.inspection._further_credentials", lambda *_: [])
        earlier.setattr("memstore.detect.passages._says_more", lambda _: False)
        store.add(f"{FIRST}\nReplica: oak9Window", id="db", **RESTRICTED)
        store.update("db", text=f"{FIRST}\nReplica: fig4Lantern")
        store.add("Ivy is a refugee with TB.", id="ivy", **RESTRICTED)
        [ref] = (value.ref for value in store.get("db").values)
        assert not store.agent("aide", namespace="default", clearance=["pii:private"]).get("ivy").withheld
        with store._engine.writing() as session:
            save_configuration(session, replace(session.configuration, records_format=2), "configure")
    with Store(location) as store:
        assert not any(holds(value, store.history("db")) for value in ("oak9Window", "fig4Lantern"))
        assert (store.recall("fig4Lantern").hits, store.resolve(ref)) == ([], PASSWORD)
        assert store.agent("aide", namespace="default", clearance=["pii:private"]).get("ivy").withheld
        assert store.verify().problems == []
