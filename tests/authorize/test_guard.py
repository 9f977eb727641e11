import asyncio
import dataclasses
import inspect
import json
import pickle
import time
from contextvars import ContextVar
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, SecretStr

from memstore import ApprovalRequired, AsyncStore, CallBlocked, InvalidInput, RequestNotFound, guard
from memstore.store import calls as deciding
from tests.at_rest import bytes_at_rest
from tests.authorize.examples import CALL, issue

RECIPE = {
    "action_type": "pay",
    "target_resource": "invoices/{invoice}",
    "recipient": lambda vendor: f"vendor:{vendor}",
    "scope": "purchasing",
    "amount": "{amount}",
    "currency": "EUR",
}


def payment_tool(agent, **changes):
    @agent.guard(**RECIPE | changes)
    def pay(invoice: str, vendor: str = "kiln", amount: float | None = 5, *, memo: object = "") -> str:
        """Pay an invoice."""
        pay.runs.append(invoice)
        return "paid"

    pay.runs = []
    return pay


@pytest.fixture
def pay(store):
    return payment_tool(store.agent("payer"))


def request_of(tool, *args, **kwargs):
    with pytest.raises(ApprovalRequired) as caught:
        tool(*args, **kwargs)
    return caught.value.request_id


def test_only_allow_runs_the_tool(store, pay):
    issue(store, target_resource="invoices/*", max_amount=10, currency="EUR")
    issue(store, target_resource="invoices/13", decision="block")
    assert pay(7) == "paid"
    for args in [("7", "loom"), ("7", "kiln", 11), ("7", "kiln", None), ("../payroll",), ("/etc",)]:
        request_of(pay, *args)
    with pytest.raises(CallBlocked):
        pay("13")
    assert pay.runs == [7]
    assert len(store.requests()) == 5


def test_the_tool_keeps_its_signature(pay):
    assert (pay.__name__, pay.__doc__, pay.__annotations__["return"]) == ("pay", "Pay an invoice.", str)
    assert list(inspect.signature(pay).parameters) == ["invoice", "vendor", "amount", "memo"]
    with pytest.raises(TypeError, match="invoice"):
        pay()


def test_an_action_is_logged_after_its_decision_even_if_it_fails(store):
    issue(store)

    @store.agent("payer").guard(**{name: CALL[name] for name in CALL if name != "agent_id"})
    def pay():
        assert store.log(limit=1)[0].outcome == "allow"
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        pay()
    action, decision = store.log(actor="payer")
    assert (action.event, action.outcome, decision.event) == ("action", "raised", "authorize")
    assert action.detail == {"tool": "pay", "decision": "allow", "decision_seq": decision.seq}


def test_a_result_is_not_lost_when_its_outcome_cannot_be_logged(store, caplog):
    issue(store)

    @store.agent("payer").guard(**RECIPE)
    def pay(invoice, vendor, amount):
        store.close()
        return "paid"

    assert pay("7", "kiln", 1) == "paid"
    assert "could not be logged" in caplog.text


def test_an_approval_allows_those_arguments_once(store, pay):
    request_id = request_of(pay, "7", memo="rent")
    assert request_of(pay, vendor="kiln", memo="rent", invoice="7") == request_id
    (request,) = store.requests()
    assert request == store.request(request_id)
    assert request.arguments == {"invoice": "7", "vendor": "kiln", "amount": 5, "memo": "rent"}
    assert request.call == {
        **CALL,
        "namespace": "agents/payer",
        "amount": "5",
        "currency": "EUR",
        "principal": None,
    }

    store.approve_request(request_id)
    with pytest.raises(RequestNotFound):
        store.approve_request(request_id)
    request_of(pay, "7", memo="rent!")
    request_of(payment_tool(store.agent("payer", namespace="other")), "7", memo="rent")
    request_of(payment_tool(store.agent("clerk", namespace="agents/payer")), "7", memo="rent")
    assert not store.authorize(CALL, namespace="agents/payer")
    assert pay("7", memo="rent") == "paid"
    assert request_of(pay, "7", memo="rent") != request_id
    assert pay.runs == ["7"]
    assert store.verify().ok


def test_an_approved_star_is_no_wildcard(store, pay):
    store.approve_request(request_of(pay, "*"))
    request_of(pay, "7")
    assert pay("*") == "paid"


def test_a_rejection_is_told_to_the_next_attempt(store, pay):
    request_id = request_of(pay, "7")
    store.reject_request(request_id)
    assert store.requests() == []
    with pytest.raises(CallBlocked, match="the host rejected"):
        pay("7")
    assert request_of(pay, "7") != request_id


def test_an_approval_yields_to_a_block_a_revocation_and_the_clock(store, pay):
    approval = store.approve_request(request_of(pay, "7"))
    with pytest.raises(InvalidInput):
        store.delegate(approval.id, agent_id="clerk")
    block = issue(store, decision="block")
    with pytest.raises(CallBlocked):
        pay("7")
    store.revoke(block.id)
    store.revoke(approval.id)
    store.approve_request(request_of(pay, "7"), expires_at="2020-01-01")
    request_of(pay, "7")
    assert pay.runs == []


@pytest.mark.parametrize("settle", ["approve", "reject", "grant", "expire"])
def test_arguments_are_shown_only_to_the_host_and_erased_when_settled(
    store, pay, location, settle, monkeypatch
):
    with pytest.raises(ApprovalRequired) as caught:
        pay("zqcanary", memo="zqcanary")
    error = pickle.loads(pickle.dumps(caught.value))
    assert "zqcanary" not in f"{error} {error!r} {error.authorization} {store.requests()}"
    assert b"zqcanary" in bytes_at_rest(location)
    if settle == "grant":
        issue(store, target_resource="*")
        pay("zqcanary", memo="zqcanary")
    elif settle == "expire":
        tomorrow = time.time() + deciding.PENDING_SECONDS
        monkeypatch.setattr(time, "time", lambda: tomorrow)
    else:
        getattr(store, f"{settle}_request")(error.request_id)
    assert store.requests() == []
    assert b"zqcanary" not in bytes_at_rest(location)


def test_requests_are_sealed_and_survive_a_new_key(open_store, location):
    store = open_store(key=bytes(32))
    pay = payment_tool(store.agent("payer"))
    pending = request_of(pay, "zqcanary")
    store.approve_request(request_of(pay, "8"))
    store.rotate_key(bytes(range(32)))
    assert b"zqcanary" not in bytes_at_rest(location)
    assert open_store(key=bytes(range(32))).request(pending).arguments["invoice"] == "zqcanary"
    assert pay("8") == "paid"


class Login(BaseModel):
    password: SecretStr


@dataclass
class Parcel:
    weight: float


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Login(password="a"), Login(password="b")),
        (Parcel(1), Parcel(2)),
        (1, True),
        ({1, 2}, [1, 2]),
        (b"a", "a"),
    ],
)
def test_an_approval_tells_apart_arguments_that_print_alike(store, pay, one, other):
    store.approve_request(request_of(pay, "7", memo=one))
    request_of(pay, "7", memo=other)
    assert pay("7", memo=one) == "paid"


@pytest.mark.parametrize(
    ("memo", "why"),
    [(object(), "`memo` is not plain data"), ("x" * 2**20, "past the limit"), (10**5000, "`memo` is not")],
    ids=["opaque", "long", "huge number"],
)
def test_what_the_host_cannot_be_shown_cannot_be_approved(store, pay, memo, why):
    with pytest.raises(CallBlocked, match=why):
        pay("7", memo=memo)
    request_of(payment_tool(store.agent("payer"), ignore=["memo"]), "7", memo=memo)
    issue(store)
    assert pay("7", memo=memo) == "paid"


def test_pending_requests_have_a_limit(pay, monkeypatch):
    monkeypatch.setattr(deciding, "MAX_PENDING", 2)
    first, _ = request_of(pay, "1"), request_of(pay, "2")
    with pytest.raises(CallBlocked, match="limit of 2"):
        pay("3")
    assert request_of(pay, "1") == first


def test_an_async_tool_serves_tenants_at_once(store, location):
    handles, tenant = AsyncStore(location), ContextVar("tenant")
    issue(store, namespace="acme")

    @guard(lambda: handles.agent("payer", namespace=tenant.get()), **RECIPE)
    async def pay(invoice, vendor="kiln", amount=1):
        await asyncio.sleep(0)
        return tenant.get()

    async def serve(name):
        tenant.set(name)
        return await pay("7")

    async def serve_both():
        async with handles:
            return await asyncio.gather(serve("acme"), serve("zenith"), return_exceptions=True)

    assert inspect.iscoroutinefunction(pay)
    paid, refused = asyncio.run(serve_both())
    assert (paid, type(refused)) == ("acme", ApprovalRequired)
    assert store.request(refused.request_id).call["namespace"] == "zenith"


def test_a_method_resolves_its_handle_and_an_argument_cannot_name_the_agent(store):
    issue(store)

    class Desk:
        def __init__(self, name):
            self.handle = store.agent(name)

        @guard(lambda self: self.handle, **RECIPE)
        def pay(self, invoice, vendor="kiln", amount=1, agent_id=None):
            return "paid"

    assert Desk("payer").pay("7") == "paid"
    assert store.request(request_of(Desk("clerk").pay, "7", agent_id="payer")).call["agent_id"] == "clerk"


def test_a_policy_covers_the_tools_name(store):
    issue(store, action_type="execute")
    store.add("No paying.", namespace="agents", memory_type="correction", governs={"any_terms": ["pay"]})
    with pytest.raises(CallBlocked, match="policy"):
        payment_tool(store.agent("payer"), action_type="execute")("7")


def test_a_role_challenge_can_be_approved(store):
    issue(store)
    store.set_role("payer", {"id": "payables", "principals": ["controller"], "action_types": ["pay"]})
    assert payment_tool(store.agent("payer"), principal="controller")("7") == "paid"
    pay = payment_tool(store.agent("payer"), principal=lambda: "stranger")
    store.approve_request(request_of(pay, "7"))
    assert pay("7") == "paid"


def test_shadow_runs_the_tool_and_logs_what_it_would_have_met(open_store):
    store = open_store(mode="shadow")
    issue(store, max_uses=1)
    issue(store, target_resource="invoices/13", decision="block")
    pay = payment_tool(store.agent("payer"))
    assert [pay("7"), pay("7"), pay("13")] == ["paid"] * 3
    assert [entry.outcome for entry in store.log(event="authorize")] == ["block", "verify_first", "allow"]
    assert store.requests() == []
    request_of(payment_tool(store.agent("payer", mode="enforce")), "7")


def test_turning_the_write_gate_off_leaves_tools_guarded(open_store):
    assert request_of(payment_tool(open_store(mode="off").agent("payer")), "7")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target_resource": "invoices/{invoce}"}, "`invoce`, which is not a parameter"),
        ({"target_resource": "invoices/{invoice"}, "unmatched brace"),
        ({"recipient": lambda to: to}, "`to`, which is not a parameter"),
        ({"scope": None}, "must be a string or a function"),
        ({"amount": "amount"}, "must be a number"),
        ({"amount": "{amount:.0f}"}, "must not format"),
        ({"ignore": ["config"]}, "`config`, which is not a parameter"),
    ],
)
def test_a_bad_recipe_fails_at_decoration(store, changes, message):
    with pytest.raises(InvalidInput, match=message):
        payment_tool(store.agent("payer"), **changes)


@pytest.mark.parametrize("invoice", [None, ["7", "../payroll"]])
def test_a_field_needs_one_value(store, pay, invoice):
    issue(store, target_resource="*")
    with pytest.raises(InvalidInput, match="one string or number"):
        pay(invoice)
    assert pay.runs == []


def test_the_hosts_handle_is_no_agent(store):
    with pytest.raises(InvalidInput, match="agent handle"):
        guard(store, **RECIPE)(lambda invoice, vendor, amount: None)


@pytest.fixture
def bot(store):
    store.add(
        "The VPN password is zqcanary-41!",
        id="vpn",
        namespace="it",
        resource_sensitivity="credential",
        verification_required=True,
    )
    return store.agent("bot", namespace="it")


def reveal_grant(store, **terms):
    fields = {
        "action_type": "read",
        "target_resource": "memory/it/vpn",
        "recipient": "bot",
        "scope": "reveal",
    }
    return issue(store, agent_id="bot", **fields | terms)


def test_reveal_is_a_call(store, bot):
    request_of(bot.reveal, "vpn")
    reveal_grant(store, max_uses=1)
    assert "zqcanary" in bot.reveal("vpn").text
    assert [entry.event for entry in store.log(actor="bot")] == ["reveal", "authorize", "authorize"]
    request_of(bot.reveal, "vpn")
    assert "zqcanary" not in json.dumps([store.requests()[0].to_dict(), *(e.to_dict() for e in store.log())])


@pytest.mark.parametrize("change", ["update", "replace"])
def test_an_approved_reveal_is_for_that_version(store, bot, change):
    store.approve_request(request_of(bot.reveal, "vpn"))
    if change == "update":
        store.update("vpn", namespace="it", text="The VPN password is other-52!")
    else:
        store.forget("vpn", namespace="it")
        store.add("The VPN password is other-52!", id="vpn", namespace="it", memory_type="credential")
    store.approve_request(request_of(bot.reveal, "vpn"))
    assert "other-52" in bot.reveal("vpn").text


def test_a_policy_that_blocks_a_memorys_subject_blocks_its_reveal(store, bot):
    store.add("The wifi password is zqcanary-63!", id="m2", namespace="it", memory_type="credential")
    reveal_grant(store, target_resource="memory/it/*")
    store.add("Never hand it out.", namespace="it", memory_type="correction", governs={"any_terms": ["wifi"]})
    with pytest.raises(CallBlocked):
        bot.reveal("m2")
    assert "zqcanary" in bot.reveal("vpn").text


def test_what_the_handle_sees_anyway_needs_no_grant(store, bot):
    assert "zqcanary" in store.agent("bot", namespace="it", clearance=["credential"]).reveal("vpn").text


def test_an_immutable_error_comes_out_as_it_was_raised(store):
    @dataclasses.dataclass(frozen=True)
    class Declined(Exception):
        code: int

    call = {"action_type": "pay", "target_resource": "invoices/1", "recipient": "kiln", "scope": "buying"}
    store.grant(agent_id="buyer", expires_at=None, **call)

    @store.agent("buyer").guard(**call)
    def pay():
        raise Declined(402)

    with pytest.raises(Declined):
        pay()
