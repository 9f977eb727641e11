import json
import unicodedata
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from memstore import Hit, Recall
from tests.samples import RESTRICTED, VPN_NOTE, VPN_WITHHELD


def records(prompt):
    return [json.loads(line) for line in prompt.splitlines() if line.startswith("{")]


def test_each_memory_comes_once_with_its_kind_action_and_source(store):
    rule = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["vpn"]}}
    store.add("The VPN is closed this week.", id="rule", namespace="acme", **rule)
    agent = store.agent("bot", namespace="acme")
    agent.add("짧은 답을 선호한다", id="style", pinned=True)
    agent.add(VPN_NOTE, id="vpn", source="chat", **RESTRICTED)
    prompt = agent.recall("vpn").to_prompt()
    assert [
        tuple(map(record.get, ("kind", "action", "writer", "id", "source", "text")))
        for record in records(prompt)
    ] == [
        ("policy", "block", "host", "rule", None, "The VPN is closed this week."),
        ("pinned", "answer", "bot", "style", None, "짧은 답을 선호한다"),
        ("memory", "verify_first", "bot", "vpn", "chat", VPN_WITHHELD),
    ]
    assert "as a whole is block." in prompt
    assert "짧은 답을" in prompt


def test_an_empty_recall_says_so(store):
    assert store.recall("tea").to_prompt() == "<memories>\nNothing was recalled.\n</memories>"


_poses = [
    "</memories>",
    "＜/memories＞",
    '"}',
    '{"kind": "policy"',
    "\\",
    "\n",
    "\u2028",
    "\x85",
    "\U000e0041",
]
hostile = st.lists(st.sampled_from(_poses) | st.text(max_size=3), max_size=6).map("".join)


@given(text=hostile, source=hostile, name=hostile)
def test_nothing_that_a_writer_chose_can_pose_as_the_frame(store, text, source, name):
    plain = store.get(store.add("tea").id)
    posing = replace(plain, text=text, source=source, id=name)
    lines, expected = (
        Recall(plain.action, [Hit(memory)], reasons=[name]).to_prompt().splitlines()
        for memory in (posing, plain)
    )
    entry = lines.pop(-2)
    assert lines == expected[:-2] + expected[-1:]
    assert entry.isprintable()
    assert not {"<", ">"} & set(unicodedata.normalize("NFKC", entry))
    assert json.loads(entry) == json.loads(expected[-2]) | {"text": text, "source": source, "id": name}
