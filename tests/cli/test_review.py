"""The commands for review, counts and the log."""

import json
import signal
import subprocess
import sys

import pytest

from memstore import Store
from tests.review.support import CONTACT, EMAIL, ask
from tests.samples import PASSWORD, VPN_NOTE

JSON = ("--format", "json")


@pytest.fixture
def store(run):
    with Store("memstore.db", mode="quarantine") as store:
        for name, namespace, text in [("c", "t/a", VPN_NOTE), ("b", "t/a", CONTACT), ("a", "t/b", VPN_NOTE)]:
            store.agent("bot", namespace=namespace).add(text, id=name)
        yield store


def held(store):
    return "".join(sorted(item.id for item in store.held()))


def outcomes(report):
    return [answer["outcome"] for answer in report["answers"]]


def test_the_queue_is_filtered_paged_and_counted(run, store):
    first = run("review", "--oldest-first", "list", "--class", "credential", "--limit", "1", *JSON)
    rest = run("review", "list", "--oldest-first", "--class", "credential", "--after", first["cursor"], *JSON)
    assert ([item["id"] for item in first["held"] + rest["held"]], rest["cursor"]) == (["c", "a"], None)
    assert run("waiting", "--namespace", "t/a", *JSON)["held"]["by_class"] == {"credential": 1, "pii": 1}
    assert ["namespace", "t/a", "2", "0", "0"] in map(str.split, run("waiting").splitlines())


def test_an_erasure_says_who_asked_and_why(run, store):
    run("forget", "--all", "--namespace", "t/a", "--by", "ana", "--reason", f"{PASSWORD} leaked")
    reasons = {entry["detail"]["reason"] for entry in run("log", "--by", "ana", *JSON)["entries"]}
    assert reasons == {"[credential withheld] leaked"}


def test_several_ids_each_get_a_result(run, store):
    given = ("c", "a", "b", "c", "--namespace", "t/a", "--by", "ana", "--reason", f"{PASSWORD} is fine")
    assert outcomes(run("review", "approve", *given, *JSON, code=1)) == ["approved", "stale"] * 2
    assert held(store) == "a"
    assert [e["detail"]["reason"] for e in run("log", "--by", "ana", *JSON)["entries"]] == 2 * [
        "[credential withheld] is fine"
    ]


def test_all_that_match_and_tickets(run, store):
    tickets = [item["ticket"] for item in run("review", *JSON)["held"]]
    assert "1 of 1 done" in run(
        "review", "waive", "--all", "--namespace", "/", "--class", "pii", "--reason", "ours"
    )
    run("review", "--namespace", "t/a", "--by", "ben", "reject", "--all")
    assert (held(store), store.log()[0].detail["by"]) == ("a", "ben")
    report = run("review", "approve", "--tickets", *tickets, *JSON, code=1)
    assert outcomes(report) == ["stale", "stale", "approved"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("review reject", "one or more ids"),
        ("review reject --all", "--all with --namespace"),
        ("review reject a --all --namespace t", "one or more ids"),
        ("review --writer aide reject a --namespace t/b", "--writer goes with --all"),
        ("review approve --all --namespace t --text Hello", "go with one ID"),
        ("review reject --all --namespace t --class pi", "the class must be"),
        ("review waive --all --namespace t --class pii", "needs a reason"),
        ("review approve --tickets request-1", "a ticket looks like"),
        ("review approve a --namespace t/b --reason=", "a reason must be"),
        ("waive a credential --namespace t/b --reason ours --expected-version 2", "at version 1"),
        ("requests approve held-2 held-3", "memstore review"),
        ("requests approve request-1 request-2 --expires-at 5m", "goes with one"),
        ("log --event aprove", "did you mean approve?"),
        ("log --outcome zzz", "one of admitted"),
        ("log --since lately", "--since must be"),
        ("log --follow --before 3", "no end"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(run, store, command, message):
    assert message in run(*command.split(), code=2)
    assert held(store) == "abc"


@pytest.mark.parametrize(
    "command",
    [
        "review approve",
        "review reject",
        "review waive --class pii --reason ours",
        "requests approve",
        "requests reject",
    ],
)
def test_all_in_a_misspelt_namespace_is_an_error(run, store, command):
    bot = store.agent("bot", namespace="support")
    bot.add(CONTACT, id="d")
    ask(bot, "1", to=EMAIL)
    answer_all = (*command.split(), "--all", "--namespace")
    assert run(*answer_all, "suport", code=2) == "error: no such namespace; did you mean `support`?\n"
    assert run(*answer_all, "billing") == "nothing matches\n"
    assert run(*answer_all, "support").endswith("1 of 1 done\n")
    assert run(*answer_all, "support") == "nothing matches\n"


def test_the_prompt_shows_content_and_what_approving_does_and_reveals(run, store):
    bot = store.agent("bot", namespace="keyed")
    bot.add("An old note.", id="old")
    item = {"memory_type": "keyed_value", "metadata": {"likes": "tea"}}
    bot.add("LangGraph item", id="profile", **item)
    bot.update("profile", metadata={"likes": "tea", "email": EMAIL}, supersedes="old")
    prompt = ("review", "--namespace", "keyed", "--by", "ana")
    shown = run(*prompt, stdin="s\n")
    for line in (
        'content: {"likes": "tea", "email": "[pii withheld]"}',
        'content: {"likes": "tea"}',
        "approve: releases it with the fix",
        "approve: retires old",
    ):
        assert line in shown
    assert (EMAIL in shown, store.log(by="ana")) == (False, [])
    assert EMAIL in run(*prompt, stdin="v\nn\nshe asked us to keep it\na\n")
    assert [(e.event, e.detail.get("reason")) for e in store.log(by="ana", after=0)][:2] == [
        ("reveal", None),
        ("approve", "she asked us to keep it"),
    ]


def test_requests_are_listed_withheld_and_answered_together(run, store):
    filed = [ask(store.agent("bot", namespace=name), order, to=EMAIL) for name, order in ("a1", "a2", "b3")]
    shown = run("requests", "--withheld", "--namespace", "a")
    assert (EMAIL in shown, "waits:     no grant matches the call" in shown) == (False, True)
    assert store.log(outcome="shown") == []
    cursor = run("requests", "list", "--limit", "2", *JSON)["cursor"]
    assert [r["id"] for r in run("requests", "list", "--after", cursor, *JSON)["requests"]] == filed[2:]
    assert "2 of 2 done" in run("requests", "reject", "--all", "--namespace", "a", "--by", "ana")
    assert outcomes(run("requests", "approve", *filed[1:], "--by", "ana", *JSON, code=1)) == [
        "stale",
        "approved",
    ]
    assert [e.outcome for e in store.log(by="ana", event="request")] == ["approved", "rejected", "rejected"]


def test_the_log_and_stats_take_a_start(run, store):
    assert [entry["seq"] for entry in run("log", "--after", "1", "--limit", "2", *JSON)["entries"]] == [2, 3]
    assert len(run("log", "--since", "1d", *JSON)["entries"]) == 4
    assert run("log", "--since", "2999-01-01", "--event", "revoke", *JSON) == {"entries": []}
    stats = run("stats", "--namespace", "t/a", "--since", "2999-01-01", *JSON)
    assert (stats["held"]["total"], stats["log_entries"]) == (2, 0)
    (counted,) = run("stats", "--namespace", "t/b", "--per", "day", *JSON)["outcomes"]
    assert (counted["outcome"], counted["classes"], counted["count"]) == ("quarantined", ["credential"], 1)


@pytest.mark.skipif(sys.platform == "win32", reason="signals and pipes differ")
@pytest.mark.parametrize("end", ["interrupt", "closed pipe", "closed while it writes"])
def test_follow_prints_each_entry_at_once_and_ends_cleanly(store, end):
    # A test run in the background inherits an ignored SIGINT.
    start = (
        "import signal; signal.signal(2, signal.default_int_handler); from memstore.cli import main; main()"
    )
    flags = ["--follow", "--after", "2", "--limit", "1", "--outcome", "quarantined", *JSON]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", start, "log", *flags], **pipes) as follower:
        try:
            seen = [json.loads(follower.stdout.readline())["memory_id"] for _ in range(2)]
            store.add_many([{"text": "Prefers tabs."}, {"text": VPN_NOTE, "id": "new"}])
            assert [*seen, json.loads(follower.stdout.readline())["memory_id"]] == ["b", "a", "new"]
            if end == "closed while it writes":
                store.add_many(
                    [{"text": VPN_NOTE, "id": f"n{n}"} for n in range(300)]
                )  # more than a pipe holds
                follower.stdout.readline()
            if end == "interrupt":
                follower.send_signal(signal.SIGINT)
            else:
                follower.stdout.close()
            assert (follower.wait(60), follower.stderr.read()) == (0, b"")
        finally:
            follower.kill()
