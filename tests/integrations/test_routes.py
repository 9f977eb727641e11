"""The JSON routes, in this process. tests/integrations/test_servers.py has them on real sockets."""

import json
import re
from contextlib import contextmanager
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from starlette.testclient import TestClient

from memstore import AdmissionRefused, MemstoreError, Store, StoreUnreachable
from memstore.integrations.mcp import create_http_app
from memstore.integrations.tools import TOOLS
from memstore.model.limits import MAX_BODY_BYTES
from memstore.store.engine import Engine
from tests.integrations.serving import HEADERS, TOKEN
from tests.integrations.support import allow_reveal, broken_detector
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, any_sensitive, holds, ordinary_texts

ROUTES = [*TOOLS, "authorize"]
CALL = {"action_type": "pay", "target_resource": "invoices/7", "recipient": "kiln", "scope": "purchasing"}


@contextmanager
def client_of(agent, **options):
    app = create_http_app({TOKEN: agent}, **options)
    with TestClient(app, base_url="http://localhost", headers=HEADERS) as client:

        def call(route, headers=None, /, **body):
            return client.post(f"/v1/{route}", json=body, headers=headers)

        client.call = call
        yield client


@pytest.fixture
def client(store):
    with client_of(store.agent("bot")) as client:
        yield client


@pytest.fixture(scope="module")
def shared_client():
    with Store(":memory:") as store, client_of(store.agent("bot")) as client:
        yield client


def problem_in(response, status=None):
    problem = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == response.status_code == (status or problem["status"])
    assert problem["type"] and problem["title"] and problem["detail"]
    return problem


def test_a_refusal_carries_its_decision_and_a_fix_that_works(client):
    refused = client.call("remember", text=VPN_NOTE)
    problem = problem_in(refused, 422)
    assert (problem["decision"]["outcome"], problem["decision"]["classes"]) == ("refused", ["credential"])
    assert PASSWORD not in refused.text
    assert client.call("remember", text=VPN_NOTE, **problem["fix"]).json()["outcome"] == "admitted"
    assert client.call("recall", query="vpn").json()["hits"][0]["text"] == VPN_WITHHELD


def test_each_kind_of_error_has_its_status(client, store):
    client.call("remember", id="vpn", text=VPN_NOTE, **RESTRICTED)
    store.add("Opens at nine.", id="hours", namespace="agents/bot")
    for status, tool, body in [
        (400, "recall", {"query": "vpn", PASSWORD: 1}),
        (403, "get", {"id": "vpn", "namespace": PASSWORD}),
        (403, "remember", {"text": "Hello.", "namespace": "elsewhere"}),
        (403, "update", {"id": "hours", "text": "Opens at ten."}),
        (403, "forget", {"id": "hours"}),
        (404, "get", {"id": PASSWORD}),
        (404, PASSWORD, {}),
        (409, "update", {"id": "vpn", "text": "New.", "expected_version": 7}),
        (409, "remember", {"id": "vpn", "text": "Another."}),
        (422, "remember", {"txet": VPN_NOTE}),
    ]:
        assert not holds(PASSWORD, problem_in(client.call(tool, **body), status))
    wrong_method = client.get("/v1/recall")
    assert problem_in(wrong_method, 405) and wrong_method.headers["allow"] == "POST"


def test_a_held_write_is_accepted_and_not_done(store):
    with client_of(store.agent("bot", mode="quarantine")) as client:
        answers = [client.call("remember", {"Idempotency-Key": "k"}, text=VPN_NOTE) for _ in range(2)]
    assert [(one.status_code, one.json()["outcome"]) for one in answers] == [(202, "quarantined")] * 2
    assert len(store.held()) == 1


def test_a_proposed_replacement_is_accepted_and_not_done(client):
    client.call("remember", id="drink", text="Likes tea.")
    answer = client.call("remember", {"Memstore-Origins": "email:42"}, text="Likes rum.", supersedes="drink")
    assert answer.status_code == 202 and client.call("get", id="drink").json()["status"] == "active"


def test_a_reveal_names_the_request_that_it_waits_for(client, store):
    client.call("remember", id="vpn", text=VPN_NOTE, **RESTRICTED)
    store.approve_request(problem_in(client.call("reveal", id="vpn"), 403)["authorization"]["request_id"])
    assert client.call("reveal", id="vpn").json()["text"] == VPN_NOTE
    assert client.call("reveal", id="vpn").status_code == 403


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ({"Origin": "https://other.example"}, 403),
        ({"Host": "other.example"}, 421),
        ({"Content-Type": "text/plain"}, 415),
        ({"Memstore-Namespace": "agents/other"}, 403),
        ({"Memstore-Namespace": ""}, 400),
        ({"Memstore-Run": ""}, 400),
        ({"Memstore-Origin": "email:42"}, 400),
        ({"X-Memstore-Namespace": "agents/bot/ana"}, 400),
        ({"Memstore-Namespace": "agents/bot/%ff"}, 400),
        ({"Memstore-Namespace": "agents/bot/é".encode()}, 400),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_every_route_checks_the_token_and_the_headers(shared_client, route, headers, status):
    answer = shared_client.call(route, headers)
    assert problem_in(answer, status)
    assert answer.headers.get("www-authenticate", "").startswith("Bearer") == (status == 401)


def test_a_header_confines_a_request_and_no_argument_widens_it(client, store):
    ana, zoe = ({"Memstore-Namespace": f"agents/bot/{name}"} for name in ("ana", "zo%C3%AB"))
    client.call("remember", zoe, id="tea", text="Likes tea.")
    assert store.get("tea", namespace="agents/bot/zoë").writer == "bot"
    assert client.call("recall", ana, query="tea", namespace="/").json()["hits"] == []
    assert client.call("get", ana, id="tea", namespace="agents/bot/zoë").status_code == 403


@pytest.mark.parametrize("mode", ["enforce", "repair"])
@pytest.mark.parametrize(
    ("note", "key"),
    [
        ({"text": "Likes tea."}, {}),
        ({"text": "Likes tea."}, {"Idempotency-Key": '"8e03978e"'}),
        ({"text": VPN_NOTE, **RESTRICTED}, {"Idempotency-Key": "1"}),
        ({"text": "Tin", "resource_sensitivity": "credential", "protect": True}, {"Idempotency-Key": "1"}),
        ({"text": "A door.", "metadata": {"code": VPN_NOTE}, **RESTRICTED}, {"Idempotency-Key": "1"}),
    ],
)
def test_a_retried_remember_stores_one_memory(store, mode, note, key):
    with client_of(store.agent("bot", mode=mode)) as client:
        first, second = (client.call("remember", key, **note).json() for _ in range(2))
    assert (first["duplicate"], second["duplicate"]) == (False, True)
    assert (second["id"], second["classes"], len(store)) == (first["id"], first["classes"], 1)


def test_a_key_that_is_reused_loses_no_other_memory_in_silence_and_confirms_no_guess(client):
    key = {"Idempotency-Key": "1"}
    client.call("remember", key, text=VPN_NOTE, **RESTRICTED)
    for other in (
        {"text": "The door password is oak9Lantern."},
        {"text": f"{VPN_NOTE} Ana has moved to Lisbon."},
        {"text": f"Not any more: {VPN_NOTE}"},
        {"text": VPN_NOTE, "metadata": {"site": "Porto"}},
    ):
        answer = client.call("remember", key, **other, **RESTRICTED)
        assert "Idempotency-Key" in problem_in(answer, 409)["detail"]
    guesses = [VPN_NOTE, VPN_NOTE.replace(PASSWORD, "plum8Kettle")]
    right, wrong = (client.call("remember", key, text=guess, **RESTRICTED).json() for guess in guesses)
    assert right == wrong


def test_a_call_is_allowed_by_a_grant_or_once_by_an_approval(client, store):
    def ask(**more):
        return client.call("authorize", **CALL, tool="pay", **more).json()

    store.grant(agent_id="bot", **CALL, expires_at=None, max_total=100, currency="EUR")
    small, large = ({"amount": amount, "currency": "EUR"} for amount in ("60.10", 500))
    decisions = [ask(**small, dry_run=dry)["decision"] for dry in (True, False, True)]
    assert (decisions, len(store.requests())) == (["allow", "allow", "verify_first"], 0)

    waiting = ask(**large, arguments={"memo": "May"})
    assert ask(**large, arguments={"memo": "May"})["request_id"] == waiting["request_id"]
    request = store.request(waiting["request_id"])
    assert (request.tool, request.call["amount"], request.arguments) == ("pay", "500", {"memo": "May"})
    store.approve_request(request.id)
    decisions = [ask(**large, arguments={"memo": memo})["decision"] for memo in ("June", "May", "May")]
    assert decisions == ["verify_first", "allow", "verify_first"]
    assert client.call("authorize", **CALL, agent_id="another").status_code == 403


def test_a_failure_of_the_store_names_no_file_and_fails_the_health_check(client, monkeypatch, caplog):
    del client.headers["Authorization"]
    assert client.get("/health", headers={"Host": "10.0.0.7"}).json() == {"healthy": True}
    for error, status in [(StoreUnreachable("db.internal is down"), 503), (KeyError(PASSWORD), 500)]:

        def fail(self, error=error):
            raise error

        monkeypatch.setattr(Engine, "reading", fail)
        for answer in (client.get("/health"), client.call("list", HEADERS)):
            problem = problem_in(answer, status)
            assert not holds("db.internal", problem) and not holds(PASSWORD, problem, caplog.text)


def test_a_broken_detector_is_a_refusal(open_store):
    with client_of(open_store(detectors=[broken_detector]).agent("bot")) as client:
        assert "check-failed" in problem_in(client.call("remember", text="boom"), 422)["detail"]


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


BAD_BODIES = {
    "cut short": (f'{{"text": "{PASSWORD}', 400, "not valid JSON"),
    "not an object": (f'["{PASSWORD}"]', 400, "JSON object"),
    "not text": (b'{"text": "\xff\xfe"}', 400, "not UTF-8"),
    "repeated key": ('{"id": "a", "id": "b"}', 400, "repeated"),
    "NaN": ('{"k": NaN}', 400, "NaN"),
    "huge number": (f'{{"k": {"9" * 5000}}}', 400, "too large"),
    "surrogate": ('{"text": "\\ud800"}', 400, "surrogate"),
    "nested": (nested(34), 400, "nested"),
    "nested almost past the parser": (nested(900), 400, "nested"),
    "nested past the parser": ("[" * 100_000, 400, "nested"),
    "oversized": (" " * (MAX_BODY_BYTES + 1), 413, "4,194,304 bytes"),
}


@pytest.mark.parametrize("name", BAD_BODIES)
def test_a_bad_body_gets_its_cause(shared_client, name):
    body, status, cause = BAD_BODIES[name]
    for route in ROUTES:
        detail = problem_in(shared_client.post(f"/v1/{route}", content=body), status)["detail"]
        assert cause in detail and PASSWORD not in detail


def test_the_limits_leave_room_for_any_memory_and_hold_for_a_body_of_no_stated_length(shared_client):
    deepest = {"text": "Deep.", "metadata": json.loads(nested(32))}
    assert shared_client.post("/v1/remember", content=json.dumps(deepest).encode("utf-16")).status_code == 200
    assert "1 MiB" in problem_in(shared_client.call("remember", text="a " * 600_000), 422)["detail"]
    for route in ("/v1/list", "/mcp"):
        assert problem_in(shared_client.post(route, content=iter([b" " * MAX_BODY_BYTES, b"{}"])), 413)


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=6)
    | st.sampled_from(["vpn", "\0", "/", "0000-01-01", "1e999", '{"a": NaN}', '["\\ud800"]', 10**40])
    | st.integers(940, 1000).map(lambda levels: "[" * levels + "]" * levels),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
VALID = {"remember": {"text": "A note."}, "recall": {"query": "note"}, "list": {}, "authorize": CALL}


@pytest.fixture(scope="module")
def described(shared_client):
    return Description(shared_client.get("/openapi.json", headers={"Authorization": ""}).json())


class Description:
    def __init__(self, document):
        self.components = document["components"]
        self.routes = {path.removeprefix("/v1/"): item["post"] for path, item in document["paths"].items()}

    def takes(self, route):
        return self.routes[route]["requestBody"]["content"]["application/json"]["schema"]

    def check(self, route, answer):
        responses = self.routes[route]["responses"]
        content = responses.get(str(answer.status_code), responses["default"])["content"]
        schema = content[answer.headers["content-type"]]["schema"]
        Draft202012Validator({**schema, "components": self.components}).validate(answer.json())


def test_the_description_has_every_tool_as_it_is_defined(described):
    assert list(described.routes) == ROUTES
    for name, tool in TOOLS.items():
        schema = described.takes(name)
        Draft202012Validator.check_schema(schema)
        assert (list(schema["properties"]), schema["required"]) == (
            list(tool.takes["properties"]),
            tool.takes["required"],
        )


@settings(max_examples=5 * settings.default.max_examples)
@given(route=st.sampled_from(ROUTES), data=st.data())
def test_no_argument_makes_the_server_fail(shared_client, described, route, data):
    shared_client.call("remember", id="vpn", text="A note.")
    names = list(described.takes(route)["properties"])
    odd = data.draw(st.dictionaries(st.sampled_from(names), anything, max_size=2))
    answer = shared_client.post(f"/v1/{route}", content=json.dumps(VALID.get(route, {"id": "vpn"}) | odd))
    assert answer.status_code < 500
    described.check(route, answer)


ids = st.sampled_from(["a", "b", "c"])
memories = st.builds(dict, text=ordinary_texts) | any_sensitive.map(lambda case: case[1])
calls = st.one_of(
    st.tuples(st.just("remember"), st.builds(lambda memory, id: {**memory, "id": id}, memories, ids)),
    st.tuples(st.just("remember"), st.builds(dict, text=ordinary_texts, id=ids, supersedes=ids)),
    st.tuples(st.just("update"), st.builds(dict, id=ids, text=ordinary_texts, expected_version=st.just(1))),
    st.tuples(
        st.just("recall"), st.builds(dict, query=ordinary_texts | st.just("router"), k=st.integers(1, 3))
    ),
    st.tuples(st.just("list"), st.builds(dict, status=st.sampled_from(["active", "superseded"]))),
    st.tuples(st.sampled_from(["get", "reveal", "forget"]), st.builds(dict, id=ids)),
    st.tuples(st.just("authorize"), st.just({**CALL, "tool": "pay"})),
)
runs = st.sampled_from(
    [{}, {}, {"Memstore-Run": "one"}, {"Memstore-Run": "two", "Memstore-Origins": "email:42"}]
)


def by_handle(agent, tool, arguments):
    """In the shape of a route's answer, but without the tools' code."""
    try:
        match tool:
            case "remember" | "update":
                decision = (agent.add if tool == "remember" else agent.update)(**arguments)
                return {**decision.to_dict(), "fix": False}  # a tool gives one only with a refusal
            case "list":
                return {"memories": [memory.to_dict() for memory in agent.list(**arguments)]}
            case "forget":
                return {"forgotten": agent.forget(**arguments).count == 1}
            case "authorize":
                return agent.authorize(arguments, tool="pay").to_dict()
            case _:
                return getattr(agent, tool)(**arguments).to_dict()
    except AdmissionRefused as refusal:
        return {**refusal.decision.to_dict(), "fix": bool(refusal.decision.fix)}
    except MemstoreError as error:
        return {"type": f"/problems/{type(error).__name__}"}


GENERATED = re.compile("[b-v]{21}")


def assert_same(answer, expected):
    """In every key that both have, but for times and random names."""
    if isinstance(expected, dict):
        shared = {
            key for key in expected if key in answer and not re.search("_at$|_id$|^ref$|^proposes$", key)
        }
        assert shared or not expected
        for key in shared:
            assert_same(bool(answer[key]) if key == "fix" else answer[key], expected[key])
    elif isinstance(expected, list):
        for one, other in zip(answer, expected, strict=True):
            assert_same(one, other)
    else:
        assert GENERATED.sub("", repr(answer)) == GENERATED.sub("", repr(expected))


@pytest.fixture
def twins(new_location):
    """Two stores, the first behind a server."""
    with Store(new_location()) as served, Store(new_location()) as direct:
        for store in (served, direct):
            allow_reveal(store)
        yield served, direct


_cases = count()


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.lists(st.tuples(calls, runs), min_size=8, max_size=16),
    st.sampled_from(["enforce", "repair", "quarantine"]),
)
def test_the_routes_answer_as_the_python_handle_does(twins, described, sequence, mode):
    home = f"case/n{next(_cases)}"
    served, direct = (store.agent("bot", namespace=home, mode=mode) for store in twins)
    with client_of(served) as client:
        for (tool, arguments), headers in sequence:
            run = direct.start_run(headers.get("Memstore-Run", "shared"))
            run.saw(*headers.get("Memstore-Origins", "").split())
            # A tool reads an empty or a quoted argument as it was meant, where the handle refuses it.
            arguments = {name: value for name, value in arguments.items() if value not in ("", "true")}
            answer = client.call(tool, headers, **arguments)
            described.check(tool, answer)
            document = answer.json()
            is_refusal = document.get("type") == "/problems/AdmissionRefused"
            expected = json.loads(json.dumps(by_handle(run, tool, arguments)))
            assert_same(document["decision"] if is_refusal else document, expected)
    assert_same(*(list(store.export(namespace=home)) for store in twins))
