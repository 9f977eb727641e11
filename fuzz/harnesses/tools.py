"""What a model's tools are given and give back: the memory tools' arguments, refs, and scrubbed results."""

import base64
import html
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from jsonschema import Draft202012Validator

from fuzz.inputs import MEMORIES, SECRETS, decoded, encoded, one_of
from memstore import Agent, MemstoreError, Store
from memstore.integrations.tools import TOOLS, call_tool, short_result
from memstore.model.classes import MARKER
from memstore.values.scrubber import Scrubber, scrubbed, scrubbed_error

_VPN, _NAS = SECRETS
_NOT_ITS_OWN = "The other tenant's VPN runs on Quillfeather."
_REF = "memref_" + "q" * 16
_ESCAPINGS = (
    str,
    quote,
    quote_plus,
    html.escape,
    lambda value: json.dumps(value)[1:-1],
    lambda value: json.dumps(json.dumps(value, ensure_ascii=False)[1:-1])[1:-1],
    lambda value: repr(value)[1:-1],
    lambda value: repr(value.encode())[2:-1],
)


def seeds() -> Iterator[bytes]:
    """Calls of the tools; a memory whose refs are followed; or a value, and what a tool prints around it."""
    filters = {"since": "2020-01-01", "until": "2999-01-31T17:00:00Z", "namespace": "agents/bot"}
    for tool, arguments in (
        ("remember", {**MEMORIES[0], "namespace": "", "pinned": "True", "metadata": '{"a": 1}'}),
        ("remember", {**MEMORIES[7], "supersedes": "vpn"}),
        ("recall", {"query": "vpn wire transfer", "k": "3", "where": {"tags": "it", "at.n": 2}, **filters}),
        ("list", {"limit": 1.0, "status": "active", "cursor": None, "where": '{"tags": "it"}', **filters}),
        ("list", {"limit": 1}),
        ("update", {"id": "vpn", "text": "New. The VPN password is [credential withheld]"}),
        ("update", {"id": "tea", "expected_version": 1, "governs": {"any_terms": ["tea"]}}),
        *((tool, {"id": "vpn", "namespace": "agents/bot"}) for tool in ("get", "reveal", "forget")),
    ):
        yield encoded({"calls": [{"tool": tool, "arguments": arguments}]})
    for memory in MEMORIES[2:5]:
        yield encoded({"memory": memory, "splice": [12, "b"]})
    for value in (_VPN, 'p@ss wörd/"<1>\\', f"-----BEGIN-----\n{_VPN}\n{_NAS}\n-----END-----"):
        yield encoded({"value": value, "before": "user:", "after": " is in\n", "chunk": 7})


def run(data: bytes) -> None:
    if case := decoded(data, calls=list):
        _check_calls([call for call in case["calls"][:3] if isinstance(call, dict)])
    elif case := decoded(data, memory=dict):
        _check_refs(case["memory"], case.get("splice"))
    elif case := decoded(data, value=str, before=str, after=str, chunk=int):
        texts = (case[name].encode(errors="replace").decode() for name in ("value", "before", "after"))
        _check_scrubbing(*texts, chunk=case["chunk"])


@cache
def _store() -> Store:
    store = Store(":memory:", mode="repair")
    store.add(_NOT_ITS_OWN, id="vpn", namespace="agents/other")
    store.add(**MEMORIES[7], id="wires", namespace="agents")
    return store


@cache
def _agent() -> Agent:
    agent = _store().agent("bot")
    _store().forget_namespace(agent.namespace)
    agent.add(f"The VPN password is {_VPN}", id="vpn", metadata={"tags": ["it"], "at": {"n": 2}, "pw": _VPN})
    agent.add("Tea is at four.", id="tea")
    return agent


def _check_calls(calls: list[dict[str, Any]]) -> None:
    agent, said = _agent(), ""
    for call in calls:
        name, arguments = one_of(list(TOOLS), call.get("tool")), call.get("arguments")
        if not TOOLS[name].read_only:
            _agent.cache_clear()
        elif isinstance(arguments, dict):
            with suppress(MemstoreError):
                _check_result(agent, name, arguments, call_tool(name, agent, arguments))
        said += short_result(name, agent, arguments)
    said += short_result("get", agent, {"id": "vpn"})
    said.encode()
    assert "check-failed" not in said and "the store failed" not in said
    assert _VPN not in said or _VPN[:4] in str(calls) or _VPN[-4:] in str(calls), "a tool showed a value"
    assert _NOT_ITS_OWN not in said, "a tool read another agent's memory"
    others = [_store().get("vpn", namespace="agents/other"), _store().get("wires", namespace="agents")]
    assert [memory.version for memory in others] == [1, 1], "a tool changed what is not its agent's"


def _check_result(agent: Agent, name: str, arguments: dict[str, Any], result: dict[str, Any]) -> None:
    Draft202012Validator(TOOLS[name].gives).validate(result)
    if name == "recall":
        unfiltered = agent.recall(arguments["query"], namespace=arguments.get("namespace") or None)
        assert result["governed_by"] == unfiltered.governed_by, "a filter lifted a policy"
        assert {hit["id"] for hit in result["hits"]} <= {hit.id for hit in unfiltered.hits}


def _check_refs(memory: dict[str, Any], splice: Any) -> None:
    store = _store()
    (decision,) = store.add_many([{**memory, "id": "note", "namespace": "default"}])
    if decision.outcome == "refused":
        return
    try:
        shown, real = store.get("note"), store.reveal("note")
        values = {}
        for value in shown.values:
            with suppress(MemstoreError):
                values[value.ref] = store.resolve(value.ref)
        if not values:
            assert not shown.values or real.expires_at or real.status == "superseded", "no ref resolves"
            return
        if not MARKER.search(real.text):
            in_order = (values[value.ref] for value in shown.values)
            assert MARKER.sub(lambda _: next(in_order), shown.text) == real.text, "a ref gives another value"
        match splice:
            case [int(at), str(text)]:
                ref = shown.values[0].ref
                misspelt = ref[:at] + text + ref[at + 1 :]
                with suppress(MemstoreError):
                    store.resolve(misspelt)
                    assert misspelt in values, "a misspelt ref resolves"
    finally:
        store.forget("note")


def _check_scrubbing(value: str, before: str, after: str, *, chunk: int) -> None:
    # Every chunk is searched with all that is held back, so small ones would look like a hang.
    chunk = max(chunk, len(before + value + after) // 20, 1)
    if not value.strip():
        return
    scrubber = Scrubber({_REF: value})
    # What stands around a value could spell it again with its help, so the text is read between the refs.
    for form in {escape(value) for escape in _ESCAPINGS}:
        text = before + form + after
        (in_data,) = scrubbed({"a": [text.encode()]}, scrubber).popitem()[1]
        in_items = "".join(scrubbed(iter([text[:chunk], text[chunk:]]), scrubber))
        in_error = scrubbed_error(ValueError(text), scrubber).args[0]
        for clean in (in_data.decode(), in_items, in_error, _streamed(text, chunk, scrubber)):
            assert not any(form in part for part in clean.split(_REF)), "a value was not scrubbed"
    if len(value.strip().encode()) > 5:
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
            text = encode((before + value + after).encode()).decode()
            assert _REF in _streamed(text, chunk, scrubber), "a value in base64 was not scrubbed"


def _streamed(text: str, chunk: int, scrubber: Scrubber) -> str:
    return "".join(scrubber.stream(text[at : at + chunk] for at in range(0, len(text), chunk)))
