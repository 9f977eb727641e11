import base64
import json
import random
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import httpx2
import pytest
from anthropic.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from hypothesis import given
from hypothesis import strategies as st

from memstore import InvalidInput
from memstore.integrations.anthropic import AsyncGatedMemoryTool, GatedMemoryTool
from tests.integrations.support import MARKER, fresh_agent
from tests.samples import PASSWORD, VPN_NOTE, VPN_WITHHELD, holds, vendor_token

HOME = "agents/bot/memory-tool"
NOTES = "/memories/notes.md"


def create(text, path=NOTES):
    return {"command": "create", "path": path, "file_text": text}


def view(path=NOTES, lines=None):
    return {"command": "view", "path": path, "view_range": lines}


def replace(old, new, path=NOTES):
    return {"command": "str_replace", "path": path, "old_str": old, "new_str": new}


def insert(line, text, path=NOTES):
    return {"command": "insert", "path": path, "insert_line": line, "insert_text": text}


def delete(path=NOTES):
    return {"command": "delete", "path": path}


def rename(old, new):
    return {"command": "rename", "old_path": old, "new_path": new}


def content(tool, path=NOTES):
    return "\n".join(line[7:] for line in tool.call(view(path)).split("\n")[1:])


def error_of(tool, command):
    with pytest.raises(ToolError) as error:
        tool.call(command)
    return str(error.value)


@pytest.fixture
def tool(store):
    return GatedMemoryTool(store.agent("bot"))


@pytest.fixture
def repairing(store):
    return GatedMemoryTool(store.agent("bot", mode="repair"))


_files = ["a.md", "a", "a/b.md", "a/b/c.md", "a/b/c/d.md", "ab", "a/.hidden", "%41 b.md", "메모.md"]
paths = st.sampled_from([*_files[:3] * 3, *_files, "", "a/b"]).map(
    lambda name: f"/memories/{name}".rstrip("/")
)
texts = st.lists(st.sampled_from(["tea", "tabs", " ", "\n", "\n", "\r\n", "é", "\0"]), max_size=6).map(
    "".join
)
ranges = st.none() | st.lists(st.integers(-1, 4), min_size=2, max_size=2)
creations = st.builds(create, texts, paths)
commands = st.one_of(
    creations,
    st.builds(view, paths, ranges),
    st.builds(replace, st.sampled_from(["tea", "tabs", "\n", "a\nt", ""]), texts, paths),
    st.builds(insert, st.integers(-1, 3), texts, paths),
    st.builds(delete, paths),
    st.builds(rename, paths, paths),
)


def outcome(tool, command):
    """A directory's size depends on the file system, and so does the order of its entries."""
    try:
        result = tool.call(command)
    except ToolError:
        return "error"
    if not result.startswith("Here're"):
        return result
    header, _, *entries = result.split("\n")
    return header, sorted(re.sub(r"^\S+(?=\t.*/$)", "", entry) for entry in entries)


@given(st.lists(creations, max_size=4), st.lists(commands, min_size=5, max_size=20))
def test_it_agrees_with_the_sdks_file_system_tool(store, first, then):
    ours = GatedMemoryTool(fresh_agent(store))
    with tempfile.TemporaryDirectory() as folder:
        theirs = BetaLocalFilesystemMemoryTool(folder)
        for command in [*first, *then, view("/memories"), *(view(f"/memories/{name}") for name in _files)]:
            assert outcome(ours, command) == outcome(theirs, command), command
            for path in sorted(Path(folder, "memories").rglob("*"), reverse=True):
                if path.is_dir() and not any(path.iterdir()):  # ours exist only while they hold a file
                    path.rmdir()


@pytest.mark.parametrize("text", ["", " ", "\n\n", "(blank file)"])
def test_a_blank_file_is_a_file(tool, text):
    tool.call(create(text))
    assert content(tool) == text
    tool.call(insert(0, "tea"))
    assert content(tool).startswith("tea\n")


def test_a_refusal_names_the_line_and_changes_nothing(tool):
    tool.call(create("one\ntwo\n"))
    error = error_of(tool, insert(1, VPN_NOTE))
    assert "credential" in error
    assert "line 2" in error
    assert PASSWORD not in error
    assert content(tool) == "one\ntwo\n"


def test_a_secret_that_arrives_over_several_edits_is_found(tool, repairing):
    tool.call(create("Lunch went on 4539 ~"))
    tool.call(replace("~", "5787 ~"))
    last = replace("~", "6362 1486")
    assert "refused" in error_of(tool, last)
    assert not holds("5787", repairing.call(last), content(tool))


@pytest.mark.parametrize("order", [range(6), [5, 4, 3, 2, 1, 0]])
def test_a_private_key_that_arrives_line_by_line_is_withheld_whole(repairing, store, order):
    rng = random.Random(0)
    body = [base64.b64encode(rng.randbytes(size)).decode() for size in (48, 48, 48, 12)]
    first, last = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
    lines = [first, *body, last]
    repairing.call(create("Stand-up is at 09:30.\n"))
    for number in order:
        end = 1 if order[0] else content(repairing).count("\n")
        repairing.call(insert(end, lines[number]))
    assert not any(holds(line, content(repairing)) for line in body)
    assert content(repairing).startswith("Stand-up is at 09:30.\n")
    assert store.reveal("notes.md", namespace=HOME).text.splitlines()[1:] == lines


def test_edits_keep_the_values_behind_their_markers(repairing, store):
    second = "The Wi-Fi password is fig4Lantern."
    repairing.call(create(f"{VPN_NOTE}\nStand-up is at 09:30.\n{second}\n"))
    repairing.call(insert(0, "# Office"))
    repairing.call(replace("09:30", "10:00"))
    repairing.call(replace("The VPN", "The new VPN"))
    kept = f"# Office\nThe new VPN password is {PASSWORD}.\nStand-up is at 10:00.\n"
    assert store.reveal("notes.md", namespace=HOME).text == f"{kept}{second}\n"
    repairing.call(replace("The Wi-Fi password is [credential withheld 2].\n", ""))
    assert store.reveal("notes.md", namespace=HOME).text == kept


def test_a_file_can_be_read_after_its_secret_is_taken_out(repairing, store):
    repairing.call(create(f"Stand-up is at 09:30.\n{VPN_NOTE}"))
    repairing.call(replace(VPN_WITHHELD, ""))
    assert content(repairing) == "Stand-up is at 09:30.\n"
    assert store.get("notes.md", namespace=HOME).action == "verify_first"


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("credential", "secret", "cuts through"),
        ("withheld].", "", "cuts through"),
        (MARKER, f"{MARKER}Tail9", "cannot be added to"),
        (f"is {MARKER}", f"is Head9{MARKER}", "cannot be added to"),
        ("The", f"{MARKER} The", None),
    ],
)
def test_an_edit_cannot_break_extend_or_copy_a_marker(repairing, store, old, new, why):
    repairing.call(create(VPN_NOTE))
    assert (why or "withheld-marker") in error_of(repairing, replace(old, new))
    assert store.reveal("notes.md", namespace=HOME).text == VPN_NOTE


def test_no_command_can_tell_a_right_guess_from_a_wrong_one(store):
    def transcript(secret):
        tool = GatedMemoryTool(fresh_agent(store, mode="repair"))
        tool.call(create(f"The VPN password is {secret}.\n"))
        guesses = [error_of(tool, replace(guess, "x")) for guess in (PASSWORD, "is pl", "7")]
        probes = [
            view("/memories"),
            insert(1, f"Try {PASSWORD}"),
            view(),
            rename(NOTES, f"/memories/{PASSWORD}"),
        ]
        return guesses, [outcome(tool, probe) for probe in probes]

    assert transcript(PASSWORD) == transcript("aMuchLonger4Secret")


@pytest.mark.parametrize(("resource", "decision"), [("open/*", "allow"), ("notes.md", "block")])
def test_a_rename_takes_no_value_under_a_grant_or_out_from_a_block(repairing, store, resource, decision):
    reveal = {"agent_id": "bot", "action_type": "read", "recipient": "bot", "scope": "reveal"}
    store.grant(**reveal, target_resource=f"memory/{HOME}/{resource}", decision=decision, expires_at=None)
    repairing.call(create(VPN_NOTE))
    assert "withheld values" in error_of(repairing, rename(NOTES, "/memories/open/notes.md"))
    repairing.call(create("Likes tea.", "/memories/tea.md"))
    repairing.call(rename("/memories/tea.md", "/memories/open/tea.md"))
    assert content(repairing) == VPN_WITHHELD


def test_a_rename_carries_values_and_labels(repairing, store):
    repairing.call(create(VPN_NOTE, "/memories/it/vpn.md"))
    repairing.call(create("tea", "/memories/it/a/b.md"))
    repairing.call(create("tabs", "/memories/items.md"))
    repairing.call(rename("/memories/it", "/memories/work/it"))
    assert [m.id for m in store.list(namespace=HOME)] == ["items.md", "work/it/a/b.md", "work/it/vpn.md"]
    assert content(repairing, "/memories/work/it/vpn.md") == VPN_WITHHELD
    moved = store.reveal("work/it/vpn.md", namespace=HOME)
    assert (moved.text, moved.verification_required, moved.writer) == (VPN_NOTE, True, "bot")
    assert [hit.id for hit in store.agent("bot").recall("vpn").hits] == ["work/it/vpn.md"]
    assert store.verify().ok


def test_a_directory_with_a_file_of_the_hosts_is_left_whole(tool, store):
    store.add("Be brief.", id="d/rules.md", namespace=HOME)
    tool.call(create("tea", "/memories/d/a.md"))
    changes = [
        delete("/memories/d"),
        rename("/memories/d", "/memories/e"),
        insert(0, "x", "/memories/d/rules.md"),
    ]
    for command in changes:
        assert "host-owned" in error_of(tool, command)
    assert [memory.id for memory in store.list(namespace=HOME)] == ["d/a.md", "d/rules.md"]
    assert content(tool, "/memories/d/rules.md") == "Be brief."


def test_a_secret_in_a_path_is_refused_and_never_repeated(repairing, store):
    path = f"/memories/{vendor_token()}.md"
    repairing.call(create("tea"))
    errors = [
        error_of(repairing, c) for c in (create("x", path), rename(NOTES, path), view(path), delete(path))
    ]
    assert all("value-in-name" in error for error in errors[:2])
    assert not holds(vendor_token(), errors, store.log())
    assert content(repairing) == "tea"


@pytest.mark.parametrize(
    "path",
    [
        *(
            "",
            "/",
            "notes.md",
            "/memoriesx",
            "/memories2/a",
            "/other/a",
            "/memories/..",
            "/memories/a/../../b",
        ),
        *(
            "/memories/..\\a",
            "/memories/%2e%2e/a",
            "/memories/a\0",
            "/memories/a\nb",
            "/memories/" + "a" * 600,
        ),
    ],
)
def test_paths_stay_inside_memories(tool, store, path):
    tool.call(create("tea"))
    for command in (create("x", path), view(path), delete(path), rename(NOTES, path), insert(0, "x", path)):
        assert "a path" in error_of(tool, command)
    assert len(store) == 1


def test_a_path_has_one_spelling(tool):
    tool.call(create("tea", "/memories//a/./b.md"))
    assert content(tool, "/memories/a/b.md") == "tea"


@pytest.mark.parametrize(
    "command",
    [
        None,
        {},
        {"command": "chmod"},
        {"command": "create", "path": NOTES},
        insert("one", "x"),
        view(lines=[1]),
    ],
)
def test_a_malformed_command_is_a_tool_error(tool, command):
    tool.call(create("tea"))
    assert "must be" in error_of(tool, command)


def test_a_held_file_is_out_of_reach_until_it_is_approved(store):
    holding = GatedMemoryTool(store.agent("bot", mode="quarantine"))
    holding.call(create("tea\n"))
    result = holding.call(replace("tea", VPN_NOTE))
    assert "until the host has reviewed it" in result
    assert PASSWORD not in result
    for command in (view(), insert(0, "x"), create("x"), rename(NOTES, "/memories/b")):
        assert "reviewed" in error_of(holding, command)
    assert "notes.md" not in holding.call(view("/memories"))
    store.approve("notes.md", namespace=HOME)
    assert content(holding) == VPN_WITHHELD + "\n"


def test_an_expired_file_gives_way(tool, store):
    store.agent("bot").add("old", id="notes.md", namespace=HOME, expires_at="2001-01-01")
    assert "does not exist" in error_of(tool, view())
    tool.call(create("new"))
    assert content(tool) == "new"


def test_a_clearance_shows_a_value_only_when_its_file_is_read(store):
    cleared = GatedMemoryTool(store.agent("bot", mode="repair", clearance=["credential"]))
    cleared.call(create(VPN_NOTE))
    cleared.call(view("/memories"))
    assert store.log(event="disclose") == []
    assert content(cleared) == VPN_NOTE
    assert len(store.log(event="disclose")) == 1


def test_rival_edits_are_all_kept(tool):
    tool.call(create(""))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tool.call(insert(0, f"line {n}")), range(16)))
    assert sorted(content(tool).splitlines()) == sorted(f"line {n}" for n in range(16))


def test_clearing_erases_the_files_and_nothing_else(tool, store):
    store.agent("bot").add("Prefers tabs.")
    tool.call(create("tea"))
    tool.clear_all_memory()
    assert [memory.text for memory in store.list(namespace="/")] == ["Prefers tabs."]
    with pytest.raises(InvalidInput, match="agent handle"):
        GatedMemoryTool(store)


def scripted_model(inputs, requests):
    """Stands in for the API: one turn that uses the tool with each input, then one that ends."""

    def respond(request):
        requests.append(json.loads(request.content))
        uses = [
            {"type": "tool_use", "id": f"t{n}", "name": "memory", "input": x} for n, x in enumerate(inputs)
        ]
        blocks, stop = (uses, "tool_use") if len(requests) == 1 else ([], "end_turn")
        message = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": blocks}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx2.Response(200, json={**message, "stop_reason": stop, "usage": usage})

    return httpx2.MockTransport(respond)


@pytest.mark.anyio
@pytest.mark.parametrize("asynchronous", [False, True])
async def test_the_sdks_tool_runner_reports_a_refusal_as_an_error(store, asynchronous):
    requests = []
    transport = scripted_model([create("tea"), create(VPN_NOTE, "/memories/vpn.md")], requests)
    turn = {"model": "scripted", "max_tokens": 9, "messages": [{"role": "user", "content": "hello"}]}
    agent = store.agent("bot")
    if asynchronous:
        client = anthropic.AsyncAnthropic(
            api_key="unused", http_client=httpx2.AsyncClient(transport=transport)
        )
        await client.beta.messages.tool_runner(tools=[AsyncGatedMemoryTool(agent)], **turn).until_done()
    else:
        client = anthropic.Anthropic(api_key="unused", http_client=httpx2.Client(transport=transport))
        client.beta.messages.tool_runner(tools=[GatedMemoryTool(agent)], **turn).until_done()
    results = requests[1]["messages"][-1]["content"]
    assert requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    assert [result.get("is_error", False) for result in results] == [False, True]
    assert not holds(PASSWORD, results)


def test_str_replace_with_no_new_text_deletes(store):
    tool, path = GatedMemoryTool(store.agent("bot")), {"path": "/memories/a"}
    tool.call({"command": "create", **path, "file_text": "Likes tea. Likes rain."})
    tool.call({"command": "str_replace", **path, "old_str": " Likes rain."})
    assert tool.call({"command": "view", **path}).endswith("\tLikes tea.")
