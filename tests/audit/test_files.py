"""Files as people save them, broken ones, and folders."""

import json
import os
import random

import pytest

from tests.audit.support import (
    ORDINARY,
    PASSWORD,
    SECRET,
    STORES,
    TEXTS,
    admit,
    audit,
    database,
    exported,
    jsonl,
    memstore,
    token,
    write,
)


def imported(path, *options):
    run = admit(path, "--db", db := path.with_name("imported.db"), "--mode", "repair", *options)
    assert "unreadable" not in run.counts
    return exported(db)


def texts_of(path, *options):
    return sorted(memory["text"] for memory in imported(path, *options))


@pytest.mark.parametrize("kind", ["json", "jsonl", "yaml", "csv"])
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-32", "\r"), ("utf-32-le", "\n")],
)
def test_encodings_and_line_ends(kind, encoding, newline, tmp_path):
    clean = STORES[kind](tmp_path / "clean")
    saved = write(tmp_path / "saved", clean.read_bytes().decode().replace("\n", newline).encode(encoding))
    assert audit(saved).places == audit(clean).places
    assert texts_of(saved) == sorted(TEXTS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_character_across_the_end_of_the_first_read_is_kept(encoding, tmp_path):
    text = "a" + "😀" * 5000
    line = json.dumps({"text": text}, ensure_ascii=False)
    assert texts_of(write(tmp_path / "a.jsonl", line.encode(encoding))) == [text]


@pytest.mark.parametrize("start", [b"\0a", b"a\0a", b"\0\0", b"a\0\0\0"])
def test_ciphertext_that_begins_like_wide_text_is_unreadable(start, tmp_path):
    write(tmp_path / "notes.jsonl.age", start + random.Random(0).randbytes(2000))
    assert audit(tmp_path).counts == {"unreadable": 1}


def test_unmarked_utf_16_that_begins_in_another_script_needs_its_name(tmp_path):
    text = "Пьёт чай по утрам, а кофе не пьёт."
    path = write(tmp_path / "a.md", text.encode("utf-16-le"))
    assert "--encoding" in audit(path).findings[0]["message"]
    assert texts_of(path, "--encoding", "utf-16") == [text]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_mark_outranks_the_encoding_option(encoding, tmp_path):
    assert texts_of(write(tmp_path / "a.md", "Café.".encode(encoding)), "--encoding", "cp1252") == ["Café."]


def test_a_legacy_encoding_is_named_and_not_guessed(tmp_path):
    path = write(tmp_path / "a.csv", STORES["csv"](tmp_path / "a.csv").read_bytes().decode().encode("cp1252"))
    run = audit(path)
    assert run.places == [("unreadable", "line 3"), ("refused", "line 5, id m3")]
    assert "--encoding" in run.findings[0]["message"]
    assert texts_of(path, "--encoding", "cp1252") == sorted(TEXTS)


@pytest.mark.parametrize(
    "table",
    [
        'id;text;verification_required\na;"Tea, then\nwork";TRUE\nb;Walk;no\n',
        'Notes\n\nID\tText \tVerification Required\na\t"Tea, then\nwork"\tyes\n\t\t\nb\tWalk\t\n',
        'sep=,\nverificationRequired, Content, Memory ID,\n1, "Tea, then\nwork", a,\n0, Walk, b,\n,,,\n',
    ],
)
def test_tables_as_spreadsheets_save_them(table, tmp_path):
    memories = imported(write(tmp_path / "a.csv", table))
    assert sorted((m["id"], m["text"], m.get("verification_required", False)) for m in memories) == [
        ("a", "Tea, then\nwork", True),
        ("b", "Walk", False),
    ]


def test_a_json_line_ends_only_at_a_line_feed(tmp_path):
    text = "one\u2028two\x85three"
    assert texts_of(
        write(tmp_path / "a", json.dumps({"text": text}, ensure_ascii=False) + '\n{"text": "z"}')
    ) == [
        text,
        "z",
    ]


BROKEN = {
    "a.jsonl": (f'{{"text": "Tea"}}\n{{"text": "cut\n{{"text": "{SECRET}"}}\n', 2),
    "first.jsonl": (f'oops\n{{"text": "Tea"}}\n{{"text": "{SECRET}"}}\n', 1),
    "no-text.jsonl": (f'{{"text": "Tea"}}\n{{"said": "Walk"}}\n{{"text": "{SECRET}"}}\n', 2),
    "number.jsonl": (f'{{"text": "Tea"}}\n{{"text": 7}}\n{{"text": "{SECRET}"}}\n', 2),
    "deep.jsonl": (f'{{"text": "Tea"}}\n{"[" * 5000}\n{{"text": "{SECRET}"}}\n', 2),
    "a.json": (f'[{{"text": "Tea"}},\n {{"text": oops}},\n {{"text": "{SECRET}"}}]', 2),
    "a.yaml": (f"- text: Tea\n- text: [cut\n- text: {SECRET}\n", 2),
    "quote.csv": (f'text,who\nTea,a\n"cut,b\n{SECRET},c\n', 3),
    "wide.csv": (f"text,who\nTea,a\none,two,three\n{SECRET},c\n", 3),
}


@pytest.mark.parametrize("name", BROKEN)
def test_one_broken_record_is_placed_and_the_rest_are_audited(name, tmp_path):
    content, line = BROKEN[name]
    run = audit(write(tmp_path / name, content))
    assert (run.code, run.counts) == (2, {"scanned": 2, "admitted": 1, "refused": 1, "unreadable": 1})
    assert run.findings[0]["line"] == line


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("repeated.jsonl", f'{{"text": "{SECRET}", "text": "Tea"}}'),
        ("cut.jsonl", f'{{"text": "Tea"}}\n{{"text": "{SECRET} '),
        ("wrapper.json", f'{{"hint": "{SECRET}", "memories": ["Tea"]}}'),
        ("repeated.yaml", f"- text: {SECRET}\n  text: Tea\n"),
        ("comment.yaml", f"- text: Tea  # {SECRET}\n"),
        ("title.csv", f"{SECRET}\nid,text\n1,Tea\n"),
        ("heading.md", f"# {SECRET}\n\nTea is at four.\n"),
        ("front.md", f"---\ndescription: {SECRET}\nglobs: *.ts\n---\nTea\n"),
        ("link.md", f"- [{SECRET}](a.md)\n- Tea\n"),
        ("label.md", f"## Router password\n\n{PASSWORD}\n"),
        ("huge.jsonl", json.dumps({"text": " " * 1_100_000 + SECRET})),
    ],
    ids=lambda value: value[:16],
)
def test_no_corner_of_a_file_hides_a_secret(name, content, tmp_path):
    assert [f["classes"] for f in audit(write(tmp_path / name, content)).findings if f["classes"]] == [
        ["credential"]
    ]


def test_yaml_keeps_what_was_written_and_builds_nothing(tmp_path):
    content = (
        "- &a {text: Tea, room: 0123, at: 12:30, n: 3}\n- {<<: *a, text: !!python/name:os.getcwd Walk}\n"
    )
    memories = imported(write(tmp_path / "a.yaml", content))
    assert sorted(memory["text"] for memory in memories) == ["Tea", "Walk"]
    assert all(memory["metadata"] == {"room": "0123", "at": "12:30", "n": 3} for memory in memories)
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
    assert "aliases" in audit(write(tmp_path / "bomb.yaml", bomb)).findings[0]["message"]


def test_markdown_is_cut_into_items_paragraphs_and_code(tmp_path):
    content = (
        "---\nname: a\n---\nTitle\n=====\n@other.md\n\n1. One\n   more\n2) Two\n   - Nested item\n\n---\n\n"
        "A paragraph\nof two lines\n\n```sh\nmake\n\n# not a heading\n```\n- [Index](a.md)\n"
    )
    expected = ["One\nmore", "Two", "Nested item", "A paragraph\nof two lines", "make\n\n# not a heading"]
    assert texts_of(write(tmp_path / "a.md", content)) == sorted(expected)


def test_front_matter_governs_the_whole_file_even_beside_invalid_yaml(tmp_path):
    content = f"---\nglobs: *.ts\nmetadata:\n  verification_required: yes\n---\n- Tea time\n- {SECRET}\n"
    assert audit(write(tmp_path / "a.mdc", content)).places == [("exposed", "line 7")]


def test_a_project_is_searched_for_memories_only(tmp_path):
    for name in ("CLAUDE.md", "sub/AGENTS.md", ".cursor/rules/a.mdc", "memories/plain", "docs/guide.md"):
        write(tmp_path / name, "Tea is at four.\n")
    write(tmp_path / "package.json", '{"name": "app", "scripts": {"test": "jest"}}')
    write(tmp_path / "tsconfig.json", '{\n  "strict": true, // yes\n}')
    write(tmp_path / "memory/__init__.py", "import os\n")
    write(tmp_path / "logo.png", bytes(range(256)))
    jsonl(tmp_path / "node_modules/a/data.jsonl", [SECRET])
    database(tmp_path / "cache.db", {"files (path, data)": [("a", bytes(9))]})
    jsonl(tmp_path / "fixtures/data.jsonl", [SECRET])
    run = audit(tmp_path, "--exclude", "fixtures")
    assert (run.code, run.counts) == (0, {"scanned": 4, "admitted": 4})
    assert {
        group: {os.path.relpath(remark["source"], tmp_path) for remark in run.report[group]}
        for group in ("searched", "skipped")
    } == {
        "searched": {"docs/guide.md", "package.json", "tsconfig.json", "cache.db"},
        "skipped": {"memory/__init__.py", "logo.png", "fixtures"},
    }


def test_links_and_pipes_in_a_folder_are_not_followed(tmp_path):
    folder = jsonl(tmp_path / "in/a.jsonl", ORDINARY).parent
    (folder / "out.jsonl").symlink_to(jsonl(tmp_path / "out.jsonl", [SECRET]))
    (folder / "loop").symlink_to(folder)
    (folder / "again.jsonl").symlink_to(folder / "a.jsonl")
    os.mkfifo(folder / "pipe.jsonl")
    assert audit(folder, folder / "a.jsonl").counts == {"scanned": 3, "admitted": 3}
    assert audit(folder / "a.jsonl", folder).counts == {"scanned": 3, "admitted": 3}


@pytest.mark.parametrize("content", ["", "[]", "id,text\n", "# Only a heading\n", '{"results": []}'])
def test_nothing_to_audit_is_an_error(content, tmp_path):
    path = write(tmp_path / "empty", content)
    assert audit(tmp_path).code == 2
    assert audit(path, *(["--from", "csv"] * ("," in content))).code == 2
    assert audit(tmp_path, "--allow-empty").code == 0


def test_a_missing_source_stops_everything(tmp_path):
    result = memstore(
        "admit", jsonl(tmp_path / "a", ORDINARY), tmp_path / token(), "--db", tmp_path / "new.db"
    )
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert token() not in result.output
    assert not (tmp_path / "new.db").exists()


def test_a_chat_logs_tool_call_is_searched_and_is_not_broken(tmp_path):
    call = {"function": {"name": "save", "arguments": json.dumps({"note": SECRET})}}
    log = [{"role": "user", "content": "Tea"}, {"role": "assistant", "content": None, "tool_calls": [call]}]
    run = audit(jsonl(tmp_path / "chat.jsonl", log))
    assert (run.code, run.places) == (1, [("exposed", "line 2")])
