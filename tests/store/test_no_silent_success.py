"""A misspelt namespace, a listing that is cut, and a value that only a grant holds."""

import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

import memstore
from memstore.cli import cli
from tests.authorize.examples import CALL, issue
from tests.samples import VPN_NOTE

MONTH = timedelta(days=30)
ADDRESS = "ana.reis@mailbox.org"


@pytest.fixture
def run(location):
    return lambda *args: CliRunner().invoke(cli, [*args, "--db", str(location)], catch_exceptions=False)


@pytest.fixture
def tenants(store):
    for namespace in ("acme", "acme/europe", "users/user-41", "agents/helper"):
        store.add("Prefers tea.", id="tea", namespace=namespace)
    issue(store, namespace="globex")
    store.set_retention("initech", MONTH)
    return store


VERBS = [
    lambda store, name, **force: store.forget_namespace(name, **force),
    lambda store, name, **force: store.forget_expired(namespace=name, **force),
    lambda store, name, **force: store.set_retention(name, None, **force),
    lambda store, name, **force: store.set_retention(name, MONTH, **force),
]
SLIPS = {
    **dict.fromkeys(("Acme", "acmee", "amce", "acm", "acme ", "Acme/asia"), "acme"),
    **dict.fromkeys(("acme/euorpe", "ACME/europe", "acme.europe", "acme\\europe"), "acme/europe"),
    **dict.fromkeys(("users/user_41", "user/user-41"), "users/user-41"),
    "helper": "agents/helper",
    "globexx": "globex",
    "Initech": "initech",
}


@pytest.mark.parametrize("verb", VERBS)
def test_a_misspelt_namespace_is_an_error_that_offers_the_known_one(tenants, verb):
    head = tenants.verify().head
    for slip, meant in SLIPS.items():
        with pytest.raises(memstore.InvalidInput, match=f"did you mean `{meant}`"):
            verb(tenants, slip)
    assert tenants.verify().head == head
    verb(tenants, "Acme", force=True)
    assert len(tenants) == 4


def test_new_names_reads_writes_and_repeated_erasures_are_never_refused(tenants):
    for name in ("umbrella", "users/user-42", "acme/asia", "/", "users"):
        tenants.set_retention(name, MONTH)
    assert not tenants.list(namespace="Acme") and not tenants.find("tea", namespace="Acme")
    tenants.add("Prefers coffee.", namespace="acmes")
    assert [tenants.forget_namespace("acmes").count for _ in range(2)] == [1, 0]
    assert [tenants.forget_namespace("acme").count for _ in range(2)] == [2, 0]


def test_the_commands_offer_the_name_and_take_a_flag(tenants, run):
    for command in (("forget", "--all", "--namespace", "Acme"), ("retention", "acmee", "30d")):
        refused = run(*command)
        assert refused.exit_code == 2 and "`acme`" in refused.stderr and "--force" in refused.stderr
        assert run(*command, "--force").exit_code == 0


def test_find_is_true_until_nothing_holds_the_value(store):
    grant = issue(store, recipient=ADDRESS)
    found = store.find(ADDRESS)
    assert found and found != [] and len(found) == 0 and not isinstance(found, list)
    store.add(f"Write to {ADDRESS}.", id="ana", verification_required=True)
    assert store.find(ADDRESS)[0].id == "ana"
    store.forget_grant(grant.id)
    store.forget("ana")
    assert not store.find(ADDRESS) and store.find(ADDRESS) == []


def test_the_log_of_a_namespace_covers_those_below_it(store):
    for namespace in ("acme/eu", "acme2"):
        store.add(VPN_NOTE, id="vpn", namespace=namespace, verification_required=True)
        store.reveal("vpn", namespace=namespace)
    assert [entry.namespace for entry in store.log(namespace="acme", event="reveal")] == ["acme/eu"]
    assert len(store.log(namespace="acme")) == store.stats(namespace="acme")["log_entries"]
    assert store.log(namespace="/") == store.log()


def test_the_hundred_and_first_grant_is_announced(store, run):
    oldest, *_ = [issue(store, scope=f"scope{number}") for number in range(101)]
    flag, cursor = run("grants").stdout.splitlines()[-1].removeprefix("next page: ").split()
    rest = run("grants", flag, cursor).stdout
    assert oldest.id in rest and "next page" not in rest


@pytest.mark.parametrize(
    ("command", "key", "flag"),
    [
        (["list"], "memories", "--cursor"),
        (["grants"], "grants", "--before"),
        (["log"], "entries", "--before"),
        (["log", "--after", "0"], "entries", "--after"),
        (["review", "list"], "held", "--after"),
        (["review", "list", "--oldest-first"], "held", "--after"),
        (["requests", "list"], "requests", "--after"),
        (["requests", "list", "--withheld"], "requests", "--after"),
    ],
)
def test_a_listing_says_when_it_is_cut_and_only_then(open_store, run, command, key, flag):
    store = open_store(mode="quarantine")
    agent = store.agent("bot")

    @agent.guard(action_type="send", target_resource="mail", recipient="{to}", scope="news")
    def send(to):
        raise AssertionError

    for number in range(4):
        store.add(f"Shelf {number}.")
        store.add(VPN_NOTE, id=f"vpn{number}")
        issue(store, scope=f"{CALL['scope']}{number}")
        with pytest.raises(memstore.ApprovalRequired):
            send(f"team{number}")

    def page(*more):
        return json.loads(run(*command, "--format", "json", *more).stdout)

    whole = page()
    half = str((len(whole[key]) + 1) // 2)
    first = page("--limit", half)
    second = page("--limit", half, flag, str(first["cursor"]))
    assert first[key] + second[key] == whole[key] and len(whole[key]) >= 4
    assert whole.get("cursor") is second.get("cursor") is None
    assert run(*command, "--limit", half).stdout.endswith(f"next page: {flag} {first['cursor']}\n")


def test_paging_goes_on_after_a_grant_that_was_erased_meanwhile(store):
    older, newer = (issue(store, scope=scope) for scope in ("a", "b"))
    cursor = store.grants(limit=1).cursor
    store.forget_grant(newer.id)
    assert [grant.id for grant in store.grants(before=cursor)] == [older.id]


def test_a_tenants_export_is_in_its_log(store):
    store.add("Prefers tea.", namespace="acme/eu")
    list(store.export(namespace="acme"))
    assert store.log(namespace="acme")[0].event == "export"
