"""Where a finding points, how repeats fold, what fails, and what it says to do."""

import csv
import io
import json
from pathlib import PurePath

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore.sources import files
from memstore.sources.entries import File, ReadOptions, SourceRecord
from tests.audit.support import (
    ORDINARY,
    PASSWORD,
    PERSONAL,
    SECRET,
    audit,
    database,
    jsonl,
    memstore,
    token,
    write,
)

KEY = token()
EMAIL = "ines.costa@fastmail.com"
LONG = f'Zoë said "hé" 😀 to the team.\n{"More words follow here. " * 9}\nDeploy\twith {KEY} today.'
RECORDS = [{"id": "a", "text": ORDINARY[0]}, {"id": "b", "tags": ["x", "y"], "text": LONG}]


def as_csv(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


FILES = {
    "fence.md": "```\n" + "echo hello\n" * 500 + f"  export T={KEY}\n```\n",
    "item.md": f"# Notes\n\n1. First,\n   then\n     use {KEY}\n",
    "heading.md": f"- Tea\n\n## Key {KEY}\n",
    "word.md": f"## Deploy\n\n- {KEY}\n",
    "front.md": f"---\nname: x\ndeploy: {KEY}\n---\n- Tea\n- Milk\n",
    "crlf.txt": f"Tea\r\n\r\nÉté: one\r\ntwo {KEY}\r\n",
    "lines.jsonl": "".join(
        json.dumps(record) + "\n" for record in [*RECORDS[:1] * 50, RECORDS[1], RECORDS[0]]
    ),
    "metadata.json": json.dumps([{"text": "Tea", "metadata": {"a": {"b": [1, KEY]}}}], indent=2),
    "indented.json": json.dumps({"memories": RECORDS}, indent=2, ensure_ascii=False),
    "minified.json": json.dumps(RECORDS),
    "broken.json": json.dumps(RECORDS, indent=1)[:-12],
    "quoted.yaml": yaml.safe_dump(RECORDS, width=40),
    "block.yaml": f"- text: |\n    One\n\n    Two {KEY}\n",
    "comment.yaml": f"- text: Tea\n- text: Milk  # was {KEY}\n",
    "alias.yaml": f"- &one {{text: Tea, note: {KEY}}}\n- *one\n",
    "indented-broken.yaml": f"memories:\n    - text: a: b: [\n    - text: Use {KEY}\n",
    "entity.json": json.dumps([{"name": "a", "entityType": KEY, "observations": ["Tea"]}], indent=1),
    "owner.json": json.dumps({KEY: {"memories": ["Tea"]}}, indent=1),
    "beside.json": json.dumps({"memories": RECORDS[:1] * 3, "deploy": KEY, "facts": ["Tea"]}, indent=1),
    "owner.yaml": f"{KEY}:\n  memories:\n  - Tea\n",
    "blocks.af": json.dumps({"agents": [], "blocks": [{"value": "Tea"}, {"value": LONG}]}, indent=1),
    "nested.jsonl": json.dumps({"text": "Tea", "metadata": json.dumps({"a": LONG})}) + "\n",
    ".aider.chat.history.md": f"# aider\n\n#### Tea\n#### and {KEY}\n",
    "cells.csv": as_csv([("id", "text"), *[("a", "Tea")] * 50, ("b", LONG), ("c", "Milk")]),
}


def position(content, value):
    before = content[: content.index(value)]
    return before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1


@pytest.mark.parametrize("name", FILES)
def test_a_finding_has_its_values_own_line_and_column(name, tmp_path):
    (finding,) = (f for f in audit(write(tmp_path / name, FILES[name])).findings if f["classes"])
    assert (finding["line"], finding["column"]) == position(FILES[name], KEY)
    assert finding["location"].startswith(f"line {finding['line']}")
    assert (finding["detector"], finding["severity"]) == ("github-token", "critical")


def test_a_value_that_stands_again_far_down_a_broken_file_has_both_lines(tmp_path):
    content = '[{"a": [\n' + (f'"key {KEY}",\n' + f'"{" " * 1000}",\n' * 250) * 2
    (finding,) = (f for f in audit(write(tmp_path / "a.json", content)).findings if f["classes"])
    assert [spot["line"] for spot in (finding, *finding["also"])] == [2, 253]


def test_standard_input_has_columns_too():
    (finding,) = audit("-", input=FILES["fence.md"].encode("utf-16")).findings
    assert (finding["line"], finding["column"]) == (502, 12)


def test_the_same_characters_elsewhere_in_the_record_are_not_the_value(tmp_path):
    content = json.dumps([{"created": "2024-01-02T10:00:00.482913", "text": "Her PIN is 482913"}], indent=1)
    (finding,) = audit(write(tmp_path / "a.json", content)).findings
    assert (finding["line"], finding["column"]) == position(content, '482913"\n')


def test_records_on_one_line_each_get_their_own_column(tmp_path):
    content = json.dumps([SECRET, SECRET, f"{SECRET}7"])
    twice, once = audit(write(tmp_path / "a.json", content)).findings
    columns = [twice["column"], twice["also"][0]["column"], once["column"]]
    assert columns == [at + 1 for at in range(len(content)) if content.startswith(PASSWORD, at)]


@settings(max_examples=200)
@given(
    rest=st.text("ab1 \"'\\/é😀\t,:#-", max_size=12),
    writer=st.sampled_from(
        [
            ("json", json.dumps),
            ("json", lambda row: json.dumps(json.dumps(row, ensure_ascii=False))),
            ("yaml", lambda row: yaml.safe_dump(row, width=8)),
            ("yaml", lambda row: yaml.safe_dump(row, width=8, default_style='"')),
            ("csv", lambda row: as_csv([("text", "metadata"), ("a", json.dumps(row))]).replace("\r", "")),
            ("csv", lambda row: as_csv([("name", "text"), row]).replace("\r", "")),
        ]
    ),
)
def test_a_value_is_found_however_its_file_spells_it(rest, writer):
    format, dump = writer
    content = dump(["é\none", f"it is Q{rest}z"])
    entries = files.read(io.BytesIO(content.encode()), File(PurePath("a")), ReadOptions(format))
    *_, record = (entry for entry in entries if isinstance(entry, SourceRecord))
    assert record.location.position(f"Q{rest}z", "it is ") == position(content, "Q")


def test_the_row_points_at_the_worst_value_and_lists_the_others(tmp_path):
    (finding,) = audit(write(tmp_path / "a.md", f"Ask {EMAIL}\nor use\n{KEY}\n")).findings
    assert (finding["line"], finding["sensitivity"]) == (3, "credential")
    assert [(spot["line"], spot["column"]) for spot in finding["also"]] == [(1, 5)]


@pytest.mark.parametrize("in_database", [False, True])
def test_a_user_whose_id_is_an_address_is_one_finding(in_database, tmp_path):
    rows = [(f"m{number}", f"Read chapter {number}.", EMAIL) for number in range(500)]
    rows += [("own", SECRET, EMAIL), ("other", "Tea", "mara.k@gmail.com")]
    if in_database:
        path = database(tmp_path / "a", {"notes (id, text, user_id)": rows})
    else:
        path = jsonl(tmp_path / "a", [dict(zip(("id", "text", "user_id"), row, strict=True)) for row in rows])
    run = audit(path)
    assert [(f["count"], len(f["also"])) for f in run.findings[::2]] == [(500, 499), (1, 0)]
    assert (run.findings[1]["sensitivity"], run.counts["refused"]) == ("credential", 502)


def test_repeats_keep_their_ids_and_stay_within_their_file(tmp_path):
    for name in "ab":
        jsonl(
            tmp_path / f"{name}.jsonl", [{"id": "x", "text": SECRET}, {"id": "y", "text": f"Note. {SECRET}"}]
        )
    assert [(f["id"], f["count"], f["also"][0]["id"]) for f in audit(tmp_path).findings] == [
        ("x", 2, "y")
    ] * 2


def test_thresholds_decide_the_exit_and_hide_nothing(tmp_path):
    path = jsonl(tmp_path / "a", [f"Mail {EMAIL}", PERSONAL, SECRET])

    def failing(*options):
        run = audit(path, *options)
        assert (len(run.findings), run.code) == (3, any(f["fails"] for f in run.findings))
        return [finding["detector"] for finding in run.findings if finding["fails"]]

    assert failing() == ["email", "us-ssn", "password"]
    assert failing("--min-severity", "HIGH") == ["us-ssn", "password"]
    assert failing("--min-severity", "critical") == failing("--min-confidence", "1") == []
    assert failing("--min-severity", "high", "--min-confidence", "0.9") == ["password"]
    assert failing("--min-severity", "high", "--fail-on", "pii") == ["us-ssn"]
    for bad in ("nan", "90"):
        assert memstore("admit", "--dry-run", path, "--min-confidence", bad).exit_code == 2


def test_a_lesser_value_fails_a_memory_if_it_alone_meets_the_threshold(tmp_path):
    run = audit(jsonl(tmp_path / "a", [f"{SECRET} and she is at {EMAIL}"]), "--fail-on", "pii")
    assert (run.code, run.findings[0]["detector"]) == (1, "email")


def test_an_unknown_label_fails_whatever_the_threshold(tmp_path):
    path = jsonl(tmp_path / "a", [{"text": "Tea", "sensitivity": "critcal"}])
    assert audit(path, "--min-severity", "critical").code == 1


def test_an_excerpt_is_the_values_line_less_anything_like_a_value(tmp_path):
    path = write(tmp_path / "a.md", f"Above\nOn floor 12b, give {EMAIL} this: {KEY}\nBelow\n")
    assert audit(path).findings[0]["excerpt"] is None
    assert audit(path, "--excerpts").findings[0]["excerpt"] == (
        "On floor …, give [pii withheld] this: [credential withheld]"
    )
    declared = jsonl(tmp_path / "b", [{"text": "open sesame", "sensitivity": "credential"}])
    assert "sesame" not in json.dumps(audit(declared, "--excerpts").report)


@pytest.mark.parametrize(
    ("name", "content", "redact", "fix"),
    [
        ("CLAUDE.md", f"- {SECRET}", True, False),
        ("a.txt", SECRET, True, False),
        ("a.jsonl", json.dumps({"text": SECRET}), True, True),
        ("a.yaml", f"- text: {SECRET}", False, True),
        ("a.csv", f"text\n{SECRET}", False, True),
    ],
)
def test_the_remedy_fits_the_source(name, content, redact, fix, tmp_path):
    path = write(tmp_path / name, content)
    remedy = audit(path).findings[0]["remedy"]
    assert ("`memstore redact PATH`" in remedy, "the fix" in remedy) == (redact, fix)
    assert ("governs" in memstore("admit", "--dry-run", path).stdout) == fix
