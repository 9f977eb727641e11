"""A tool gets a value only under a grant to use it, and the model does not get it back."""

import asyncio
import base64
import html
import json
import subprocess
import sys
import traceback
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from memstore import ApprovalRequired, CallBlocked, InvalidInput, PermissionDenied, Store, ValueNotFound
from memstore.values.scrubber import Scrubber
from tests.samples import RESTRICTED, holds

SECRET = "Tq7/v+m&z2Lp?ü"
RECIPE = {"action_type": "login", "target_resource": "vpn", "recipient": "{host}", "scope": "it"}
REF = "memref_" + "a" * 16


def allow_call(store, host="vpn.example", agent="bot", **terms):
    return store.grant(agent_id=agent, **{**RECIPE, "recipient": host}, expires_at=None, **terms)


def allow_use(store, resource="memory/agents/bot/a", host="vpn.example", agent="bot", **terms):
    fields = {"action_type": "use", "target_resource": resource, "recipient": host, "scope": "use"}
    return store.grant(agent_id=agent, **fields, expires_at=None, **terms)


def remember(handle, name="a", value=SECRET):
    handle.add("VPN login.", id=name, metadata={"password": value}, **RESTRICTED)
    return handle.get(name).values[0].ref


def tool(handle, body=lambda password: None):
    received = []

    @handle.guard(**RECIPE, values=["password"])
    def login(host, password, note=""):
        received.append((password, note))
        return body(password)

    return login, received


@pytest.fixture
def bot(store):
    return store.agent("bot")


@pytest.fixture
def ref(bot):
    return remember(bot)


class Login(BaseModel):
    password: str


@dataclass(frozen=True)
class Reply:
    text: str
    code: int = 200


def test_a_ref_becomes_its_value_in_the_named_argument_alone(store, bot, ref):
    allow_call(store), allow_use(store)
    login, received = tool(bot)
    shapes = [
        lambda v: v,
        "Bearer {}".format,
        lambda v: {"all": [v, (f"{v}:{v}", 1)]},
        lambda v: Login(password=v),
    ]
    for shape in shapes:
        login("vpn.example", given := shape(ref), note=ref)
        assert (received.pop(), given) == ((shape(SECRET), ref), shape(ref))
    assert [entry.detail["ref"] for entry in store.log(event="use")] == [ref] * len(shapes)
    assert not holds(SECRET[:6], store.log())


def test_without_a_grant_to_use_it_the_host_is_asked_and_nothing_is_spent(store, bot, ref):
    call = allow_call(store, max_uses=1)
    login, received = tool(bot)
    with pytest.raises(ApprovalRequired, match="to use a value") as stop:
        login("vpn.example", ref)
    request = store.request(stop.value.request_id)
    assert request.values == [
        {"ref": ref, "sensitivity": "credential", "memory": "memory/agents/bot/a", "recipient": "vpn.example"}
    ]
    assert not holds(SECRET[:6], request)
    assert (received, store.log(event="use"), store.grants()[0].uses) == ([], [], 0)

    store.approve_request(request.id)
    login("vpn.example", ref)
    assert (received, {grant.id: grant.state for grant in store.grants()}[call.id]) == (
        [(SECRET, "")],
        "used up",
    )
    with pytest.raises(ApprovalRequired):
        login("vpn.example", ref)
    assert store.verify().problems == []


def test_one_approval_answers_for_the_call_and_all_its_values(store, bot, ref):
    login, received = tool(bot)
    both = [ref, remember(bot, "b", "Otter-42-Brick")]
    with pytest.raises(ApprovalRequired) as stop:
        login("vpn.example", both)
    store.approve_request(stop.value.request_id)
    login("vpn.example", both)
    assert (received, store.verify().problems) == ([([SECRET, "Otter-42-Brick"], "")], [])


def test_a_grant_for_one_use_is_not_stretched_over_two_memories_or_spent_on_a_refused_call(store, bot, ref):
    allow_use(store, "memory/agents/bot/*", max_uses=1)
    login, received = tool(bot)
    with pytest.raises(ApprovalRequired):
        login("vpn.example", ref)
    allow_call(store)
    with pytest.raises(ApprovalRequired, match="used up"):
        login("vpn.example", [ref, remember(bot, "b", "Otter-42-Brick")])
    login("vpn.example", ref)
    assert (received, store.verify().problems) == ([(SECRET, "")], [])


def test_a_policy_on_the_memory_blocks_its_use(store, bot, ref):
    allow_call(store), allow_use(store)
    store.add(
        "No.",
        namespace="/",
        memory_type="policy",
        allowed_action_hint="block",
        governs={"all_terms": ["vpn login"]},
    )
    with pytest.raises(CallBlocked, match="to use a value"):
        tool(bot)[0]("vpn.example", ref)


names = st.sampled_from(["bot", "bot2", "bot/inner"])
hosts = st.sampled_from(["vpn.example", "evil.example"])


@given(
    owner=names,
    caller=names,
    granted_to=names,
    granted_for=hosts,
    host=hosts,
    cleared=st.booleans(),
    covers=st.booleans(),
)
def test_no_ref_resolves_across_namespaces_for_another_recipient_or_without_a_grant(
    owner, caller, granted_to, granted_for, host, cleared, covers
):
    def name(path):
        return path.replace("/", "-")

    with Store(":memory:") as store:
        ref = remember(store.agent("owner", namespace=f"agents/{owner}"))
        handle = store.agent(name(caller), namespace=f"agents/{caller}", clearance=["credential"] * cleared)
        allow_call(store, host, name(caller))
        allow_use(store, "memory/*" if covers else f"memory/agents/{owner}/b", granted_for, name(granted_to))
        login, received = tool(handle)
        in_reach = f"{owner}/".startswith(f"{caller}/")
        if in_reach and covers and (granted_to, granted_for) == (caller, host):
            login(host, ref)
            assert received == [(SECRET, "")]
        else:
            with pytest.raises(PermissionDenied if in_reach else ValueNotFound):
                login(host, ref)
            assert received == []


def b64(text):
    return base64.b64encode(text.encode()).decode()


ENCODINGS = [
    str,
    quote,
    quote_plus,
    lambda text: quote(quote(text, safe="")),
    lambda text: quote(text, safe="!'()*"),
    json.dumps,
    repr,
    html.escape,
    lambda text: str(text.encode()),
    b64,
    lambda text: quote(b64(text)),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    lambda text: base64.encodebytes(text.encode()).decode(),
]
values = st.text(st.sampled_from("abXY019 /+&?%\\\"'\nüß密!="), min_size=6, max_size=70).map(
    lambda text: f"Zq{text}7"
)


@given(values, st.sampled_from(ENCODINGS), st.sampled_from(["", "u:", "ann:", "user:"]), st.data())
def test_a_value_is_taken_out_in_any_form_and_wherever_a_stream_is_cut(value, encode, prefix, data):
    scrubber, text = Scrubber({REF: value}), f"before {encode(prefix + value + ';x')} after\n"
    whole = scrubber.scrub(text)
    assert whole.startswith("before ") and whole.endswith(" after\n") and whole.count(REF) == 1
    assert len(whole) - len(REF) <= len(f"before {encode(prefix + ';x')} after\n") + 6
    cuts = [0]
    while cuts[-1] < len(text):
        cuts.append(cuts[-1] + data.draw(st.integers(1, 30)))
    assert streamed(scrubber, (text[start:end] for start, end in pairwise(cuts))) == whole


def streamed(scrubber, chunks):
    return "".join(scrubber.stream(chunks))


@pytest.mark.parametrize("value", [f"  {SECRET}", f"{SECRET}\n\n"])
def test_a_value_is_taken_out_without_the_white_space_around_it(value):
    scrubber = Scrubber({REF: value})
    assert scrubber.scrub(f"pw={SECRET};") == f"pw={REF};"
    assert streamed(scrubber, value).strip() == REF


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("lead", range(52, 59))
def test_a_value_is_taken_out_of_base64_that_comes_line_by_line(lead, end):
    text = base64.encodebytes(f"{'u' * lead}{SECRET}{'t' * 80}".encode()).decode().replace("\n", end)
    scrubber = Scrubber({REF: SECRET})
    assert REF in streamed(scrubber, text.splitlines(keepends=True))
    assert REF in streamed(scrubber, text)


@pytest.mark.parametrize("part", ["\\", '\\"', "\\\n", "\\é"])
def test_backslashes_in_a_value_do_not_hang_a_near_miss(part):
    scrubber = Scrubber({REF: part * 40 + "x"})
    for encode in (str, json.dumps, lambda text: json.dumps(json.dumps(text))):
        assert not scrubber.matcher.find(encode(part * 40 + "y"))
        assert scrubber.matcher.find(encode(part * 40 + "x"))


def test_a_result_keeps_its_shape_and_loses_the_value(store, bot, ref):
    allow_call(store), allow_use(store)
    shapes = [
        lambda v: {"sent": [f"pw={v}", 1], v: (None,)},
        lambda v: v.encode(),
        lambda v: Reply(f"pw={v}"),
        lambda v: [Login(password=v)],
    ]
    for shape in shapes:
        assert tool(bot, shape)[0]("vpn.example", ref) == shape(ref)
    assert list(tool(bot, lambda v: iter([v]))[0]("vpn.example", ref)) == [ref]
    assert tool(bot, lambda v: SimpleNamespace(pw=v))[0]("vpn.example", ref) == f"namespace(pw={ref!r})"
    clean = object()
    assert tool(bot, lambda v: clean)[0]("vpn.example", ref) is clean


class Quiet(Exception):
    def __init__(self, *, sent):
        super().__init__("login failed")
        self.request = SimpleNamespace(headers={"Authorization": b64(f"ann:{sent}")})


def chained(password):
    try:
        raise KeyError(password)
    except KeyError as error:
        raise TimeoutError("no answer") from error


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda password: ValueError(f"bad password {password}"), ValueError),
        (lambda password: FileNotFoundError(2, "No such file", password), FileNotFoundError),
        (lambda password: subprocess.CalledProcessError(1, ["vpn", password]), subprocess.CalledProcessError),
        (lambda password: Quiet(sent=password), Quiet),
        (lambda password: ExceptionGroup("several", [ValueError(password)]), ExceptionGroup),
        (chained, TimeoutError),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_error_loses_the_value_also_in_its_attributes_and_causes(store, bot, ref, make, kind, is_async):
    allow_call(store), allow_use(store)

    def login(host, password):
        raise make(password)

    async def login_async(host, password):
        login(host, password)

    guarded = bot.guard(**RECIPE, values="password")(login_async if is_async else login)
    with pytest.raises(kind) as raised:
        asyncio.run(guarded("vpn.example", ref)) if is_async else guarded("vpn.example", ref)
    printed = traceback.TracebackException.from_exception(raised.value, capture_locals=False)
    assert not Scrubber({ref: SECRET}).matcher.find(
        f"{''.join(printed.format())} {raised.value!r} {vars(raised.value)}"
    )
    assert store.log(event="action")[0].outcome == "raised"


@pytest.mark.parametrize(
    "options", [{"values": ["pasword"]}, {"values": ["password"], "ignore": ["password"]}]
)
def test_a_bad_recipe_fails_at_once(bot, options):
    with pytest.raises(InvalidInput, match="values"):
        bot.guard(**RECIPE, **options)(lambda host, password: None)


PROGRAM = """
import base64, os, sys, time
value = os.environ["PW"]
sys.stdout.buffer.write(b"\\xff start " + value[:4].encode()); sys.stdout.flush(); time.sleep(0.2)
sys.stdout.buffer.write(value[4:].encode() + b" " + sys.argv[1].encode())
print(os.environ["HEADER"], base64.b64encode(value.encode()).decode(), file=sys.stderr)
sys.exit(7 if len(value) == 14 else 1)
"""


def run(location, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "memstore", "run", "--db", str(location), *arguments], capture_output=True
    )


def test_run_gives_a_program_its_values_and_masks_them_in_its_output(store, location, ref):
    done = run(
        location,
        "--env",
        f"PW={ref}",
        "--env",
        f"HEADER=Bearer {ref}",
        "--",
        sys.executable,
        "-c",
        PROGRAM,
        "--db",
    )
    assert (done.returncode, done.stdout) == (7, b"\xff start " + f"{ref} --db".encode())
    assert done.stderr.decode().split() == ["Bearer", ref, ref]
    assert len(store.log(event="resolve")) == 1


def test_run_starts_nothing_for_a_bad_ref_and_does_not_repeat_it(store, location, tmp_path):
    for pair in (f"PW={SECRET}", f"PW={REF}"):
        done = run(location, "--env", pair, "--", sys.executable, "-c", "print('ran')")
        assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
        assert b"Tq7" not in done.stderr
