"""An ordinary write erases the requests that have expired, so their arguments need no command to leave."""

import time
from datetime import timedelta

import pytest

from memstore.store.calls import PENDING_SECONDS
from tests.at_rest import bytes_at_rest
from tests.authorize.test_guard import payment_tool, request_of


def wait(monkeypatch, seconds):
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)


@pytest.mark.parametrize("period", [None, 60])
def test_a_write_erases_a_request_once_it_has_expired(store, open_store, location, monkeypatch, period):
    if period:
        store.set_retention("agents", timedelta(seconds=period))
    store.add("The kiln is fired on Mondays.")  # this process has looked before there is a request
    request_id = request_of(payment_tool(open_store().agent("payer")), "zqcanary")

    wait(monkeypatch, (period or PENDING_SECONDS) - 30)
    store.add("The glaze is mixed on Tuesdays.")
    assert b"zqcanary" in bytes_at_rest(location)

    wait(monkeypatch, 70)
    with store.attributed(by="ana"):
        store.add("The shop is shut on Sundays.")
    assert b"zqcanary" not in bytes_at_rest(location)
    [entry] = store.log(event="request", outcome="expired")
    assert entry.detail == {"request_id": request_id, "agent_id": "payer"}
    assert store.verify().ok
