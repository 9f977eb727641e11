import base64
import json
import os
import random
import stat
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore import Gate, Store
from memstore.audit import redact as plan
from memstore.cli import cli
from memstore.cli import redact as command
from memstore.model.classes import VALUE_REF
from memstore.sources.offsets import json_fragments
from tests.samples import PASSWORD, VPN_NOTE, ordinary_texts, secrets, vendor_token

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and signals")

NOTES = f"""# Staging café

- {VPN_NOTE} Ask Ann (ann.lee@mailhaven.net) if it fails.
- Orders are in postgres://app:s3cr3tPw9x@db.internal:5432/app
- I tried {PASSWORD} on the router too.
- His SSN is 536-22-1847, filed as 536221847

## Wifi password

Tr0ub4dor&3
"""
VALUES = [
    PASSWORD,
    "ann.lee@mailhaven.net",
    "s3cr3tPw9x",
    PASSWORD,
    "536-22-1847",
    "536221847",
    "Tr0ub4dor&3",
]
SUSPECTED = "Bob was diagnosed with diabetes last spring and takes insulin."


def invoke(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def redact(location):
    def redact_(*args, code=0, yes=True):
        result = invoke("redact", "--db", location, *["--yes"] * yes, *args)
        assert result.exit_code == code, result.output
        return result.output

    return redact_


@pytest.fixture
def write(tmp_path):
    def write_(content, name="MEMORY.md"):
        path = tmp_path / "memory" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_


def restored(store, text):
    return VALUE_REF.sub(lambda ref: store.resolve(ref[0]), text)


def values_in(store, path):
    return [store.resolve(ref) for ref in VALUE_REF.findall(path.read_text("utf-8"))]


def test_values_move_and_the_audit_then_finds_none(redact, write, open_store):
    path = write(NOTES)
    assert invoke("admit", "--dry-run", path.parent).exit_code == 1
    output = redact(path.parent)
    store = open_store()
    assert values_in(store, path) == VALUES
    assert len(store) == len(set(VALUES))
    assert "MEMORY.md:3: - The VPN password is [credential withheld]." in output
    assert "Rotate" in output and "git history" in output
    shown = output + json.dumps([memory.to_dict() for memory in store.list()]) + repr(store.log())
    assert not [value for value in VALUES if value in shown]
    assert invoke("admit", "--dry-run", path.parent).exit_code == 0
    assert not store.verify().problems


def test_a_second_run_changes_nothing(redact, write, open_store):
    path = write(NOTES)
    redact(path)
    store = open_store()
    before = path.read_bytes(), path.stat().st_mtime_ns, store.log()
    assert "Nothing to move" in redact(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns, store.log()) == before


@pytest.mark.parametrize(
    ("codec", "mark", "newline"),
    [
        ("utf-8", "\ufeff", "\r\n"),
        ("utf-8", "", "\r"),
        ("utf-16-le", "\ufeff", "\r\n"),
        ("utf-16-be", "\ufeff", "\n"),
        ("utf-16-le", "", "\n"),
        ("utf-32-be", "\ufeff", "\n"),
        ("cp1252", "", "\r\n"),
    ],
)
def test_every_other_byte_is_kept(redact, write, open_store, codec, mark, newline):
    body = "\n".join(base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(4))
    key = "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("PRIVATE KEY", body)
    text = mark + f"{NOTES}\n```\n{key}\n```  ".replace("\n", newline)
    path = write(text.encode(codec))
    redact(path, *["--encoding", codec] * (codec == "cp1252"))
    after = path.read_bytes().decode(codec)
    assert restored(open_store(), after) == text
    assert not [value for value in [*VALUES, *body.split()] if value in after]


def test_json_keeps_its_spelling_and_the_store_has_the_decoded_value(redact, write, open_store):
    lines = r"""{"text": "Pay",  "metadata": {"password": "<p\u00e4ss\"w0rd\\x9>", "pin":<4821>}, "n": 1.0E2}
{"text": "Contacts", "metadata": {"<ann.lee@mailhaven.net>": true, "api_keys": ["<k8Jd93hfKq0z>"]}}

{"key": "wifi password", "value": "<Zebra42!x>"}
{"text": "\ud83d\ude00\nThe root password is <Xy7\/kkLm22> \u00e9", "args": "{\"pin\": <99112>}"}
{"text": "The backup password is <Trunc4tedVal>
"""
    path = write(lines.replace("<", "").replace(">", ""), "memories.jsonl")
    redact(path)
    assert values_in(open_store(), path) == [
        *('päss"w0rd\\x9', "4821", "ann.lee@mailhaven.net", "k8Jd93hfKq0z"),
        *("Zebra42!x", "Xy7/kkLm22", "99112", "Trunc4tedVal"),
    ]
    quoted = lines.replace("<4821>", '"<>"').replace("<99112>", r"\"<>\"")
    expected = "".join(part.rpartition(">")[2] + "*" for part in quoted.split("<"))[:-1]
    assert VALUE_REF.sub("*", path.read_text("utf-8")) == expected
    assert "Nothing to move" in redact(path)


_json = st.recursive(
    st.text(max_size=6) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
)


@given(_json, st.booleans(), st.sampled_from([None, 2]), st.booleans())
def test_each_character_of_a_piece_knows_where_it_is_written(document, ascii_only, indent, nested):
    text = json.dumps(document, ensure_ascii=ascii_only, indent=indent)
    text = json.dumps([text], ensure_ascii=ascii_only) if nested else text
    for piece in json_fragments(text):
        for at, character in enumerate(piece.text):
            written, outer = text[piece.in_file(at) : piece.in_file(at + 1)], piece
            while outer:
                written, outer = json.loads(f'"{written}"'), outer.outer
            assert written == character


@settings(max_examples=12)
@given(st.lists(secrets | ordinary_texts, min_size=1, max_size=6), st.sampled_from(["md", "json", "jsonl"]))
def test_any_notes_lose_their_values_and_nothing_else(tmp_path_factory, notes, suffix):
    folder = tmp_path_factory.mktemp("any")
    texts = [getattr(note, "sentence", note) for note in notes]
    text = {
        "md": "".join(f"- {text}\n" for text in texts),
        "json": json.dumps({"memories": [{"text": text} for text in texts]}, indent=1),
        "jsonl": "".join(json.dumps({"memory": text}) + "\n" for text in texts),
    }[suffix]
    (path := folder / f"notes.{suffix}").write_bytes(text.encode())
    assert invoke("redact", "--yes", "--db", folder / "store.db", path).exit_code == 0
    after = path.read_bytes().decode()
    assert not [note for note in notes if not isinstance(note, str) and note.value in after]
    with Store(folder / "store.db") as store:
        assert restored(store, after) == text
    assert invoke("admit", "--dry-run", path).exit_code == 0


def test_a_short_or_everyday_value_moves_only_where_it_is_one(redact, write, open_store):
    path = write(
        "- The admin password is welcome\n- Say welcome to new people.\n"
        "- The door PIN is 4821. Give it 4821 and wait.\n- Stand-up is at nine.\n- Ticket 4821 is closed.\n"
    )
    redact(path)
    assert values_in(open_store(), path) == ["welcome", "4821", "4821"]
    assert "Say welcome" in path.read_text() and "Ticket 4821" in path.read_text()


def test_an_agent_finds_the_value_by_its_words_and_has_the_files_ref(redact, write, open_store):
    notes = write(NOTES)
    record = {"text": "Billing at Stripe", "metadata": {"password": "Zebra42!x", "pin": 4821, "hint": "4821"}}
    records = write(json.dumps([record]), "memories.json")
    redact(notes.parent, "--agent", "ops")
    store = open_store()
    agent = store.agent("ops")
    for query, value, path in (("wifi", "Tr0ub4dor&3", notes), ("stripe password", "Zebra42!x", records)):
        [found] = agent.recall(query).hits[0].values
        assert found.ref in path.read_text("utf-8") and store.resolve(found.ref) == value
    assert not [memory for memory in agent.list() if "4821" in memory.text]
    assert not store.agent("other").recall("wifi").hits
    store.rescan(lift=True)
    assert values_in(store, notes) == VALUES and "Zebra42!x" in values_in(store, records)


def test_a_suspected_passage_stays_unless_asked_for(redact, write, open_store):
    path = write(f"- {VPN_NOTE}\n- {SUSPECTED}\n")
    output = redact(path, code=1)
    assert "MEMORY.md:2: left" in output and "diabetes" not in output
    assert SUSPECTED in path.read_text()
    redact(path, "--unsure")
    assert "diabetes" not in path.read_text()
    assert restored(open_store(), path.read_text()) == f"- {VPN_NOTE}\n- {SUSPECTED}\n"
    assert "Nothing to move" in redact(path, "--unsure")


def test_without_a_terminal_or_a_yes_nothing_changes(write, tmp_path):
    path = write(NOTES)
    result = invoke("redact", "--db", tmp_path / "new.db", path)
    assert result.exit_code == 2 and "--yes" in result.output and "[credential withheld]" in result.output
    assert path.read_text("utf-8") == NOTES and not (tmp_path / "new.db").exists()


@posix_only
@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_at_a_terminal_it_asks(write, tmp_path, answer, code):
    path = write(NOTES)
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    arguments = [sys.executable, "-m", "memstore", "redact", "--db", tmp_path / "new.db", path]
    result = subprocess.run(arguments, stdin=terminal, capture_output=True, text=True, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == code and "Move 7 values from 1 file" in result.stdout
    assert (path.read_text("utf-8") == NOTES) == bool(code)


@pytest.mark.parametrize("mode", ["enforce", "quarantine", "repair", "shadow", "off"])
def test_each_mode_that_withholds_takes_the_values(redact, write, open_store, mode):
    store, path = open_store(mode=mode), write(NOTES)
    if mode in ("shadow", "off"):
        assert "withholds nothing" in redact(path, code=2)
        assert path.read_text("utf-8") == NOTES and len(store) == 0
    else:
        redact(path)
        assert values_in(store, path) == VALUES and not store.held()


@pytest.mark.parametrize("effect", ["refuse", "quarantine"])
def test_a_value_that_a_rule_stops_stays_in_the_file(redact, write, open_store, tmp_path, effect):
    when = {"properties": {"classes": {"contains": {"const": "credential"}}}}
    rule = {"id": "no-credentials", "when": when, "require": False, "effect": effect, "message": "no"}
    rule["examples"] = {"pass": [{"text": "Likes tea."}], "fail": [{"text": VPN_NOTE}]}
    (tmp_path / "rules.json").write_text(json.dumps(rule))
    store, path = open_store(rules=tmp_path / "rules.json"), write(f"{VPN_NOTE}\n\nHis SSN is 536-22-1847\n")
    for _ in range(2):
        assert "MEMORY.md:1: left" in redact(path, code=1)
    assert values_in(store, path) == ["536-22-1847"] and PASSWORD in path.read_text()
    if effect == "quarantine":
        [held] = store.held()
        store.approve(held.memory.id)
        redact(path)
        assert values_in(store, path) == [PASSWORD, "536-22-1847"] and len(store) == 2


@posix_only
def test_links_and_modes(redact, write, tmp_path):
    path = write(NOTES)
    path.chmod(0o440)
    (link := tmp_path / "link.md").symlink_to(path)
    (twin := tmp_path / "twin.md").hardlink_to(path)
    assert "hard link" in redact(link, code=2) and path.read_text("utf-8") == NOTES
    twin.unlink()
    redact(link)
    assert link.is_symlink() and PASSWORD not in path.read_text("utf-8")
    assert stat.S_IMODE(path.stat().st_mode) == 0o440 and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("moment", ["while asking", "while storing"])
def test_a_file_that_changes_meanwhile_keeps_the_change(redact, write, open_store, monkeypatch, moment):
    path = write(NOTES)
    owner, name = (command, "_agrees") if moment == "while asking" else (plan, "import_values")
    step = plan.import_values if owner is plan else lambda *_: True
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, lambda *args: write(NOTES + "\nNew.\n") and step(*args))
        assert "changed meanwhile" in redact(path, code=2, yes=owner is plan)
    assert path.read_text("utf-8") == NOTES + "\nNew.\n" and list(path.parent.iterdir()) == [path]
    redact(path)
    assert len(open_store()) == len(set(VALUES))


def test_what_cannot_be_rewritten_is_named_and_the_rest_is_done(redact, write):
    kept = {
        write(f"- text: {VPN_NOTE}\n", "memories.yaml"): "only Markdown, text, JSON",
        write(f"Café: {VPN_NOTE}".encode("cp1252"), "old.md"): "--encoding",
    }
    before, good = [path.read_bytes() for path in kept], write(NOTES)
    lines = redact(good.parent, code=2).splitlines()
    assert all(any(path.name in line and why in line for line in lines) for path, why in kept.items())
    assert [path.read_bytes() for path in kept] == before and PASSWORD not in good.read_text("utf-8")


def test_a_projects_code_and_settings_are_left_alone(redact, tmp_path):
    (project := tmp_path / "project").mkdir()
    token = vendor_token()
    others = {"pyproject.toml": "", "app.py": f'KEY = "{token}"', "settings.json": json.dumps({"key": token})}
    for name, text in {**others, ".env": f"KEY={token}", "CLAUDE.md": f"Deploy with {token}"}.items():
        (project / name).write_text(text)
    invoke("redact", "--yes", "--db", tmp_path / "new.db", project)
    assert [path.name for path in project.iterdir() if VALUE_REF.search(path.read_text())] == ["CLAUDE.md"]


@pytest.mark.parametrize(
    "arguments", [["missing.md"], ["-"], ["postgresql://u:hunter2@localhost/db"], [".", "--db", ":memory:"]]
)
def test_a_bad_argument_is_refused(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = invoke("redact", "--yes", *arguments)
    assert result.exit_code == 2 and "hunter2" not in result.output and not list(tmp_path.iterdir())


def test_a_value_at_the_edge_of_a_window_of_a_long_file(redact, write, open_store):
    path = write("\n" * 199_970 + f"{VPN_NOTE}\n" + "\n" * 200_000 + "His SSN is 536-22-1847\n")
    redact(path)
    assert values_in(open_store(), path) == [PASSWORD, "536-22-1847"]


@pytest.mark.parametrize(
    "memory",
    [
        {"text": "password: REF"},
        {"text": "The VPN password is REF."},
        {"text": "Connect with postgres://app:REF@db.internal/orders"},
        {"text": "Orders are in postgres://app1:REF@db.internal:5432/app"},
        {"text": 'curl -H "Authorization: Bearer REF" and {"api_key": "REF"}'},
        {"text": "Settings", "metadata": {"api_key": "REF", "password": "REF", "token": ["REF"], "REF": 1}},
    ],
)
def test_a_ref_is_no_value(memory):
    memory = json.loads(json.dumps(memory).replace("REF", "memref_k7q2xw4mz5b3nd6t"))
    assert all(finding.extent == "no_value" for finding in Gate().check(memory).findings)


def _start(folder, location, values):
    """Returns once the change has been shown, which is when the writing begins."""
    arguments = [sys.executable, "-m", "memstore", "redact", "--yes", "--db", str(location), str(folder)]
    child = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    for _ in range(values):
        assert b"withheld" in child.stdout.readline()
    return child


@posix_only
def test_killed_at_any_moment_it_loses_no_value_and_leaves_no_half_file(tmp_path, new_location):
    rng = random.Random(16)
    originals = {
        f"{n}.md": "".join(f"- Deploys authenticate with {vendor_token(3 * n + i)} now\n" for i in range(3))
        for n in range(12)
    }
    for turn in range(int(os.environ.get("MEMSTORE_TEST_KILLS", "4"))):
        (folder := tmp_path / str(turn)).mkdir()
        for name, text in originals.items():
            (folder / name).write_text(text)
        location = new_location()
        with _start(folder, location, 36) as child:
            # By its progress and not by the clock, so that a busy machine kills it amid its work too.
            awaited = folder / rng.choice(sorted(originals)[:-3])
            while "memref_" not in awaited.read_text() and child.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            child.kill()
            child.communicate()
        with Store(location) as store:
            texts = {name: (folder / name).read_text() for name in originals}
            print("files done:", sum(texts[name] != originals[name] for name in texts), "stored:", len(store))
            for name, text in texts.items():
                assert len(VALUE_REF.findall(text)) in (0, 3) and restored(store, text) == originals[name]
            assert invoke("redact", "--yes", "--db", location, folder).exit_code == 0
            assert {path.name: restored(store, path.read_text()) for path in folder.iterdir()} == originals
            assert len(store) == 36 and not store.verify().problems
