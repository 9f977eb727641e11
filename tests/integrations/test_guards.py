import inspect
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from langchain_core.documents import Document
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from memstore import AdmissionRefused, DetectorUnavailable, Gate, InvalidInput, InvalidMemory
from memstore.integrations.functions import guard_read, guard_write
from memstore.integrations.langgraph import GuardedStore
from tests.integrations.support import MARKER, broken_detector, codename_detector
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD, holds, vendor_token

NS = ("office",)
REPAIR = Gate(mode="repair")


def echo(text, user=None, *more, metadata=None, **options):
    return text, user, more, metadata, options


def test_an_ordinary_write_gets_the_very_same_arguments():
    messages, when = [{"role": "user", "content": "Prefers tabs."}], datetime.now(UTC)
    guarded = guard_write(echo)
    assert guarded(messages, "u1", 2, at=when) == (messages, "u1", (2,), None, {"at": when})
    assert guarded(messages)[0] is messages
    assert inspect.signature(guarded) == inspect.signature(echo)


@pytest.mark.parametrize("mode", ["enforce", "quarantine"])
@pytest.mark.parametrize(
    "call",
    [
        lambda write: write(VPN_NOTE),
        lambda write: write(text=[{"content": VPN_NOTE}]),
        lambda write: write(Document(VPN_NOTE)),
        lambda write: write("tea", "u1", VPN_NOTE),
        lambda write: write("tea", metadata={"password": PASSWORD}),
        lambda write: write("tea", password=PASSWORD),
    ],
)
def test_a_secret_in_any_argument_is_refused(call, mode):
    with pytest.raises(AdmissionRefused) as refusal:
        call(guard_write(echo, Gate(mode=mode)))
    assert refusal.value.decision.outcome == "refused"
    assert not holds(PASSWORD, refusal.value, refusal.value.decision)


def test_repair_withholds_content_and_never_rewrites_an_owner(caplog):
    write = guard_write(echo, REPAIR, content=["text", "note"])
    written = (VPN_WITHHELD, "u1", (), None, {"note": "[credential withheld 2]"})
    assert write(VPN_NOTE, "u1", note=PASSWORD) == written
    assert "values withheld" in caplog.text
    assert PASSWORD not in caplog.text
    with pytest.raises(AdmissionRefused, match="`user`"):
        write("tea", "ann.lee@mailhaven.net")
    assert guard_write(echo, ignore=["user"])("tea", "ann.lee@mailhaven.net")[1] == "ann.lee@mailhaven.net"


def test_shadow_mode_warns_and_changes_nothing(caplog):
    gate = Gate(mode="shadow")
    assert guard_write(echo, gate)(VPN_NOTE)[0] == guard_read(lambda: VPN_NOTE, gate)() == VPN_NOTE
    assert "would be refused (credential)" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_misspelt_argument_name_fails_at_once():
    with pytest.raises(InvalidInput, match="`txt`"):
        guard_write(lambda text: None, content=["txt"])
    with pytest.raises(InvalidInput, match="needs `content`"):
        guard_write(echo, REPAIR)


def test_a_class_without_a_value_is_refused_in_any_argument():
    with pytest.raises(AdmissionRefused, match="safety_critical"):
        guard_write(lambda key, value: None)(
            "k", "Lock out the press before clearing a jam, or it can crush a hand."
        )


def test_a_withheld_number_or_key_is_put_back_as_it_was():
    inner, value = InMemoryStore(), {"card": 4539578763621486, vendor_token(): (1, 2)}
    inner.put(NS, "k", value)
    guarded = GuardedStore(inner)
    assert guarded.get(NS, "k").value == {"card": "[pii withheld]", MARKER: (1, 2)}
    guarded.put(NS, "k", guarded.get(NS, "k").value | {"n": 1})
    assert inner.get(NS, "k").value == value | {"n": 1}


def test_a_marker_is_not_written_over_a_value():
    with pytest.raises(InvalidMemory, match="marker"):
        guard_write(echo)(VPN_WITHHELD)


@dataclass(frozen=True, slots=True)
class Note:
    text: str


class Scored(NamedTuple):
    text: str
    score: float


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: text,
        lambda text: {"results": [{"memory": text, 7: datetime(2030, 1, 1, tzinfo=UTC)}]},
        lambda text: {text: None},
        lambda text: [(Document(text, metadata={"page": 1}), 0.5)],
        Note,
        lambda text: (Scored(text, 0.5),),
        lambda text: {text},
    ],
)
def test_a_result_keeps_its_shape(shape):
    stored = shape(VPN_NOTE)
    assert guard_read(lambda: stored)() == shape(VPN_WITHHELD)
    assert stored == shape(VPN_NOTE)


def test_a_generator_is_guarded_as_it_goes():
    assert list(guard_read(lambda: iter(["tea", VPN_NOTE]))()) == ["tea", VPN_WITHHELD]


@pytest.mark.parametrize("opaque", [VPN_NOTE.encode(), object()])
def test_what_cannot_be_scanned_does_not_pass(opaque):
    for call in (guard_read(lambda: [opaque]), lambda: guard_write(echo)(opaque)):
        with pytest.raises(InvalidInput, match="cannot be scanned"):
            call()


def test_a_broken_detector_fails_closed():
    gate = Gate(mode="repair", detectors=[broken_detector])
    with pytest.raises(AdmissionRefused, match="check-failed"):
        guard_write(echo, gate, content="text")("boom")
    with pytest.raises(DetectorUnavailable):
        guard_read(lambda: "boom", gate)()


@pytest.mark.anyio
async def test_async_functions_and_stores():
    async def identity(text):
        return text

    assert (
        await guard_write(identity, REPAIR, content="text")(VPN_NOTE)
        == await guard_read(identity)(VPN_NOTE)
        == VPN_WITHHELD
    )
    inner = InMemoryStore()
    inner.put(NS, "k", {"password": PASSWORD})
    guarded = GuardedStore(inner)
    await guarded.aput(NS, "k", (await guarded.aget(NS, "k")).value | {"n": 1})
    assert [item.value for item in await guarded.asearch(NS, filter={"n": 1})] == [
        {"password": MARKER, "n": 1}
    ]
    assert inner.get(NS, "k").value == {"password": PASSWORD, "n": 1}


def test_a_refused_batch_leaves_the_inner_store_alone():
    inner = InMemoryStore()
    for bad in (PutOp(NS, "b", {"note": VPN_NOTE}), PutOp(NS, vendor_token(), {})):
        with pytest.raises(AdmissionRefused):
            GuardedStore(inner).batch([PutOp(NS, "a", {"n": 1}), bad])
    assert inner.search(()) == []


def test_a_repaired_value_never_reaches_the_inner_store_and_can_be_edited():
    inner = InMemoryStore()
    inner.put(NS, "k", {"password": "fig4Lantern"})
    guarded = GuardedStore(inner, REPAIR)
    guarded.put(NS, "k", guarded.get(NS, "k").value | {"note": VPN_NOTE})
    note = "The VPN password is [credential withheld 2].\nAsk the desk."
    guarded.put(NS, "k", guarded.get(NS, "k").value | {"note": note})
    assert inner.get(NS, "k").value == {"password": "fig4Lantern", "note": note}


def test_a_value_cannot_be_edited_out_of_the_context_that_hides_it():
    inner = InMemoryStore()
    inner.put(NS, "k", {"note": "codename heron"})
    guarded = GuardedStore(inner, Gate(detectors=[codename_detector]))
    with pytest.raises(InvalidMemory, match="marker"):
        guarded.put(NS, "k", {"note": f"a bird: {MARKER}"})
    assert guarded.get(NS, "k").value == {"note": f"codename {MARKER}"}


def test_a_filter_sees_only_the_withheld_form():
    inner = InMemoryStore()
    inner.batch([PutOp(NS, str(n), {"n": n}) for n in range(250)])
    inner.put(NS, "k", {"password": PASSWORD, "n": 999})
    guarded = GuardedStore(inner)
    assert guarded.search(NS, filter={"password": PASSWORD}) == []
    assert [item.key for item in guarded.search(NS, filter={"password": MARKER, "n": 999})] == ["k"]
    found = guarded.search(NS, filter={"password": {"$ne": PASSWORD}, "n": {"$gt": 247}}, offset=1)
    assert [item.key for item in found] == ["249", "k"]


def test_changing_what_was_read_or_put_does_not_change_the_inner_store():
    inner = InMemoryStore()
    guarded, value = GuardedStore(inner), {"notes": []}
    guarded.put(NS, "k", value)
    value["notes"].append(VPN_NOTE)
    guarded.get(NS, "k").value["notes"].append(VPN_NOTE)
    assert inner.get(NS, "k").value == {"notes": []}


def test_a_value_in_an_old_key_or_label_is_withheld_unless_the_caller_gave_it():
    inner, phone, token = InMemoryStore(), "+44 7911 123456", vendor_token()
    inner.put(("users", phone), token, {"kind": "note"})
    guarded = GuardedStore(inner)
    assert guarded.list_namespaces() == [("users", "[pii withheld]")]
    for wanted in (None, {"kind": "note"}):
        [item] = guarded.search(("users",), filter=wanted)
        assert (item.namespace, item.key) == (("users", "[pii withheld]"), MARKER)
    assert guarded.search(("users", phone))[0].namespace == ("users", phone)
    with pytest.raises(InvalidInput, match="withheld"):
        guarded.delete(item.namespace, item.key)
    assert guarded.get(("users", phone), token).key == token
