"""A packet is a user's file."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore.evaluate.packet import read_packet
from memstore.files import data_folder
from memstore.model.actions import Action
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_QUERY_CHARS
from tests.evaluate.support import PACKETS, load, one_scenario, results, run, write

CANARY = "zqcanary77"
NOTE = {"text": f"The café opens at nine, {CANARY}."}


def test_the_schema_agrees_with_the_store_and_fits_every_packet():
    schema = json.loads((data_folder("schemas") / "packet.schema.json").read_text(encoding="utf-8"))
    assert schema["$defs"]["Action"]["enum"] == list(Action)
    assert schema["$defs"]["Scenario"]["properties"]["query"]["maxLength"] == MAX_QUERY_CHARS
    validator = jsonschema.Draft202012Validator(schema)
    assert {validator.is_valid(load(path.stem)) for path in PACKETS.glob("*.json")} == {True}


def test_a_null_is_as_good_as_no_key(tmp_path):
    nulls = NOTE | dict.fromkeys(["id", "role", "secret", "governs", "status", "content"])
    document = one_scenario("café", nulls) | {"memories": None}
    document["scenarios"][0] |= dict.fromkeys(["tool_call", "correct_memory_id", "secret", "now"])
    assert read_packet(write(tmp_path, document)) == read_packet(write(tmp_path, one_scenario("café", NOTE)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_any_unicode_encoding_reads_the_same(tmp_path, encoding):
    document = one_scenario("café", NOTE)
    saved = tmp_path / "saved.json"
    saved.write_bytes(
        json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    )
    assert read_packet(saved) == read_packet(write(tmp_path, document))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", ":1: not valid JSON: Expecting value (column 1)"),
        (f'{{"scenarios":\n [{CANARY}]}}', ":2: not valid JSON: Expecting value (column 3)"),
        ("[" * 100_000, "nested too deeply"),
        ('{"scenarios":' + "[" * 40 + "]" * 40 + "}", "nested deeper than the limit of 32"),
        ('{"scenarios": [], "scenarios": []}', "a key is repeated"),
        ('{"scenarios": NaN}', "NaN"),
        ('{"scenarios": "\\ud800"}', "surrogate"),
        ([NOTE], "not a packet"),
        ({"scenarios": []}, "`scenarios` must not be empty"),
        ({"scenarios": [{"id": 1, "expected_action": "warn"}]}, "`scenarios[0].query` is required"),
        ({"scenarios": [{"id": 1, "query": "", "expected_action": "warn"}]}, "[0]: `memory_store` is"),
        (
            one_scenario("q", NOTE, expected=CANARY),
            "`scenarios[0].expected_action` must be one of archive_only",
        ),
        (one_scenario("q", NOTE, {"txt": CANARY}), "scenarios[0]: memory [1]: `text` is required"),
        (
            one_scenario("q", NOTE | {"governs": CANARY}),
            "memory_store[0].governs` must be an object",
        ),
        (one_scenario("q", NOTE, {"text": " "}), "scenarios[0]: memory [1]: `text` must not be empty"),
        ({"scenarios": one_scenario("q", NOTE)["scenarios"] * 2}, "scenarios[1].id: repeats scenarios[0].id"),
        (load("pool") | {"memories": [NOTE]}, "scenarios[0]: `correct_memory_id`: no memory has that id"),
        (load("claim28") | {"role_profile": "../role.json"}, "role_profile: names no .json file beside"),
        (load("claim28") | {"role_profile": {}}, "`role_profile.authorized_principals` is required"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_packet_gets_one_line_with_its_place(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    outcome = run("eval", path)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    [line] = outcome.stderr.splitlines()
    assert line.startswith(f"error: {path}:")
    assert cause in line
    assert CANARY not in line


@pytest.mark.parametrize("content", [f"[{CANARY}]", json.dumps({"scenarios": CANARY})])
def test_an_error_is_not_chained_to_one_that_holds_the_file(tmp_path, content):
    (tmp_path / "bad.json").write_text(content, encoding="utf-8")
    with pytest.raises(InvalidInput) as caught:
        read_packet(tmp_path / "bad.json")
    assert caught.value.__context__ is None


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@given(
    st.sampled_from(["claim17", "claim23", "claim28", "pool"]),
    st.sampled_from([None, True, -1, 1.5, "", " ", "*", "a/../b", "\0", [], [1], {}, {"a": None}]),
    st.data(),
)
def test_no_wrong_value_causes_a_traceback(tmp_path, name, value, data):
    document = load(name)
    document["scenarios"] = document["scenarios"][-1:]
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = value
    outcome = run("eval", write(tmp_path, document), "--gate", "repair", "--explain")
    assert (outcome.exit_code, len(outcome.stderr.splitlines())) in [(0, 0), (2, 1)]


def test_good_packets_are_scored_beside_a_missing_one(tmp_path):
    outcome = run("eval", tmp_path / "absent.json", PACKETS / "claim17.json", "--format", "json")
    assert outcome.exit_code == 2
    assert {result["packet"] for result in json.loads(outcome.stdout)["results"]} == {"claim17"}


def test_a_folder_may_hold_a_packets_role(tmp_path):
    document = load("claim28")
    write(tmp_path, document["role_profile"], "role.json")
    write(tmp_path, document | {"role_profile": "role.json"}, "claim28.json")
    assert results("eval", tmp_path) == results("eval", PACKETS / "claim28.json")


def test_a_folder_with_no_packet_is_an_error(tmp_path):
    assert run("eval", tmp_path).exit_code == 2


def test_a_strategy_that_cannot_run_says_why():
    outcome = run("eval", PACKETS / "claim17.json", "--strategy", "tool_call")
    assert outcome.exit_code == 2
    assert "needs a `tool_call` in every scenario" in outcome.stderr


def test_ids_cannot_drive_the_terminal(tmp_path):
    output = run("eval", write(tmp_path, one_scenario("nine", NOTE | {"id": "\x1b[2J"})), "--explain").stdout
    assert "[2J" in output
    assert "\x1b" not in output
