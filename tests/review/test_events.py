import asyncio
import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memstore import AdmissionRefused, AsyncStore, ConfigurationError, Put, Store
from memstore.storage.log import EVENTS, OUTCOMES
from tests.formats import freeze
from tests.review.support import EMAIL, ask, refund_tool
from tests.samples import PASSWORD, VPN_NOTE
from tests.test_docs import ROOT, examples


def test_the_callback_gets_exactly_the_log(open_store):
    seen = []
    store = open_store(mode="repair", rules=freeze.BADGES, on_event=seen.append)
    freeze.fill(store)
    bot = store.agent("aide")
    store.approve_request(ask(bot))
    refund_tool(bot)("A-10442")
    store.rotate_key(bytes(32))
    store.rescan()
    store.find("limit")
    list(store.export())
    store.forget_namespace("agents")
    assert seen[0].event == "init"
    assert seen == store.log(after=0, limit=10_000)
    assert {entry.event for entry in seen} <= set(EVENTS)
    assert {entry.outcome for entry in seen} <= {None, *OUTCOMES}


def test_what_is_rolled_back_is_not_told(open_store):
    seen = []
    store = open_store(on_event=seen.append)
    store.rescan(dry_run=True)
    with pytest.raises(AdmissionRefused):
        store.agent("bot").keyed.put(
            [Put("agents/bot", "a", {"text": "Prefers tabs."}), Put("agents/bot", "b", {"text": VPN_NOTE})]
        )
    assert [(entry.event, entry.outcome) for entry in seen] == [("init", None), ("add", "refused")]


def test_the_callback_finds_the_commit_made_and_may_write(open_store):
    def approve(entry):
        if entry.awaits_review:
            assert other.get(entry.memory_id).held
            other.add("The lock is free.")
            store.approve(entry.memory_id)

    store = open_store(mode="quarantine", on_event=approve, timeout=1)
    other = open_store(timeout=1)
    with store.attributed(by="ana"):
        store.add(VPN_NOTE, id="a")
    assert not store.get("a").held
    assert [entry.outcome for entry in store.log(by="ana")] == ["quarantined"]


def test_a_callback_that_fails_is_logged_and_stops_nothing(open_store, caplog):
    store = open_store(on_event=lambda entry: 1 / 0)
    assert len(store.add_many([{"text": "Prefers tabs."}, {"text": "Prefers tea."}])) == len(store) == 2
    assert [(r.levelname, r.exc_info[0]) for r in caplog.records] == 3 * [("ERROR", ZeroDivisionError)]


def test_each_thing_that_waits_raises_one_alert(open_store):
    seen = []
    store = open_store(mode="quarantine", on_event=seen.append)
    bot = store.agent("bot")
    bot.add(VPN_NOTE, id="vpn")
    request_id = ask(bot)
    assert ask(bot) == request_id
    store.approve_request(request_id)
    refund_tool(bot)("A-10442")
    again = ask(bot)
    alerts = [
        (e.memory_id, e.detail.get("request_id"), e.detail.get("tool")) for e in seen if e.awaits_review
    ]
    assert alerts == [("vpn", None, None), (None, request_id, "refund"), (None, again, "refund")]


def test_the_logger_says_the_same_without_values(store, caplog):
    store.add(VPN_NOTE)
    assert caplog.records == []
    with caplog.at_level(logging.DEBUG, "memstore"):
        store.add("Prefers tabs.")
        store.add(VPN_NOTE, id="a")
        ask(store.agent("bot"), to=EMAIL)
        store.approve("a", reason=f"saw {PASSWORD}\nand more")
    assert [json.loads(r.message) for r in caplog.records] == [e.to_dict() for e in store.log(after=2)]
    assert [record.levelname for record in caplog.records] == ["DEBUG", "INFO", "INFO", "INFO"]
    assert PASSWORD not in caplog.text
    assert EMAIL not in caplog.text


def test_an_async_callback_runs_on_the_loop_and_close_waits_for_it(location, caplog):
    texts, released = [], asyncio.Event()

    async def main():
        async def on_event(entry):
            await released.wait()
            texts.append((await store.get(entry.memory_id)).text)  # fails for `init`

        async with await AsyncStore.open(location, on_event=on_event) as store:
            await store.agent("bot", namespace="default").add("Prefers tabs.")
            asyncio.get_running_loop().call_soon(released.set)

    asyncio.run(main())
    assert texts == ["Prefers tabs."]
    assert [record.message for record in caplog.records] == ["on_event failed on log entry 1"]


def test_a_callback_that_could_never_run_is_refused(tmp_path):
    async def on_event(entry): ...

    for kind, callback in ((Store, "alerts"), (Store, on_event), (AsyncStore, on_event)):
        with pytest.raises(ConfigurationError, match="on_event"):
            kind(tmp_path / "new.db", on_event=callback)
    assert list(tmp_path.iterdir()) == []


def documented(name):
    names = {}
    exec(next(code for _, code in examples(ROOT / "docs/events.md") if f"def {name}(" in code), names)
    return names[name]


def test_the_documented_webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    posted = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        notify = documented("webhook")(f"http://127.0.0.1:{server.server_port}/alerts")
        with Store(":memory:", mode="quarantine", on_event=notify) as store:
            store.add("Prefers tabs.")
            store.add(VPN_NOTE, id="vpn")
            request_id = ask(store.agent("bot"))
        server.shutdown()
    assert [body["memory_id"] or body["detail"]["request_id"] for body in posted] == ["vpn", request_id]


def test_the_documented_counter(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)  # this reader exports nothing
    sdk = pytest.importorskip("opentelemetry.sdk.metrics")
    reader = pytest.importorskip("opentelemetry.sdk.metrics.export").InMemoryMetricReader()
    meter = sdk.MeterProvider(metric_readers=[reader]).get_meter("memstore")
    with Store(":memory:", on_event=documented("counter")(meter)) as store:
        store.add_many([{"text": "Prefers tabs."}, {"text": "Prefers tea."}, {"text": VPN_NOTE}])
    scopes = reader.get_metrics_data().resource_metrics[0].scope_metrics
    (metric,) = next(scope for scope in scopes if scope.scope.name == "memstore").metrics
    counted = {(p.attributes["event"], p.attributes["outcome"]): p.value for p in metric.data.data_points}
    assert counted == {("init", ""): 1, ("add", "admitted"): 2, ("add", "refused"): 1}
