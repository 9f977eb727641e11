"""No command writes over a key, a store or a backup, however its path is spelt."""

import shutil
from pathlib import Path

import click
import pytest

from memstore import Store
from memstore.cli.options import guard_output
from tests.cli.flags import every_command

WRITERS = [
    "export -o {}",
    "admit --dry-run notes.jsonl -o {}",
    "admit notes.jsonl --write-baseline {}",
    "reproduce --plot {}",
    "backup {}",
    "copy memstore.db {}",
    "restore backup.db --db {}",
    "keygen {}",
]
PROTECTED = [
    *("key", "old-key", "memstore.db", "backup.db"),
    *("memstore.db-wal", "memstore.db-shm", "memstore.db-journal", "backup.db-wal"),
    *("folder/../key", "~/key", "link-to-key.svg", "link-to-backup.svg", "link-to-wal", "hard-link"),
]


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def home(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("keygen", "key")
    run("keygen", "old-key")
    monkeypatch.setenv("MEMSTORE_KEY_FILE", "key")
    run("add", "Likes tea.")
    run("backup", "backup.db")
    Path("notes.jsonl").write_text('{"text": "Likes coffee."}\n')
    Path("folder").mkdir()
    Path("link-to-key.svg").symlink_to("key")
    Path("link-to-backup.svg").symlink_to("backup.db")
    Path("link-to-wal").symlink_to("memstore.db-wal")
    Path("hard-link").hardlink_to("backup.db")


@pytest.mark.parametrize("writer", WRITERS)
def test_no_command_writes_over_a_key_a_store_or_a_backup(run, home, writer):
    before = files()
    for path in PROTECTED:
        output = run(*writer.format(path).split(), code=2)
        assert (output.count("\n"), "left untouched" in output) == (1, True), output
        assert files() == before


def test_the_log_of_a_store_that_is_open_is_protected_under_another_name(run, home):
    with Store("memstore.db") as store:
        store.add("Likes milk.")
        Path("twin").hardlink_to("memstore.db-wal")
        assert "the store itself" in run("export", "-o", "twin", code=2)


def test_a_report_cannot_take_the_place_of_the_store_that_an_import_would_create(run, home):
    assert "the store itself" in run("admit", "notes.jsonl", "-o", "new.db", "--db", "./new.db", code=2)
    assert "the store itself" in run("--db", "new.db", "admit", "notes.jsonl", "-o", "new.db-wal", code=2)
    assert not Path("new.db").exists()


def test_any_other_file_is_replaced(run, home):
    shutil.copy("notes.jsonl", "side-wal")
    for path in ("notes.jsonl", "side-wal"):
        run("export", "-o", path)
        assert "Likes tea." in Path(path).read_text()


def test_every_path_that_a_command_takes_is_guarded_or_known_to_be_only_read():
    unguarded = {
        parameter.name
        for _, command in every_command()
        for parameter in command.params
        if isinstance(parameter.type, click.Path) and parameter.callback is not guard_output
    }
    keys = {"new_key_file", "private_key_file", "public_key_file"}
    assert unguarded == {"baseline", "file", "packets", "roster", "source", "token_file", *keys}
