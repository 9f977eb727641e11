"""A command that only reads leaves an older store in its format."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from memstore import Store, WrongKey
from memstore.cli import cli
from memstore.storage.locations import open_backend, pages, tables
from memstore.storage.schema import MIGRATIONS
from tests.formats.freeze import FOLDER, KEYS
from tests.samples import VPN_NOTE

READS = (
    *("list", "get vpn", "history vpn", "stats", "stats --per day", "waiting", "log", "grants", "verify"),
    *("role list", "issuer list", "retention", "configure", "requests list --withheld"),
)


def load_into_postgres(server, name, file, version):
    from memstore.storage.postgres import _BOOKKEEPING, _GUARD, _TYPES
    from memstore.storage.postgres.sharing import SET_UP

    with server.transaction(), closing(sqlite3.connect(file)) as source:
        server.execute(f"CREATE SCHEMA {name}; SET LOCAL search_path = {name}")
        statements = [one.format_map(_TYPES) for step in MIGRATIONS[:version] for one in step]
        for statement in (*_BOOKKEEPING, *statements):
            server.execute(statement)
        server.execute(f"UPDATE memstore_format SET version = {version}")
        for table in tables(version):
            with server.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in source.execute(f"SELECT * FROM {table.name}"):
                    copy.write_row(row)
        for statement in (*_GUARD, *(SET_UP if version > 1 else ())):
            server.execute(statement)


def contents(location):
    with closing(open_backend(location, create=False, timeout=1)) as backend:
        version = backend.format()
        with backend.read() as tx:
            rows = {
                table.name: [row for page in pages(tx, table) for row in page] for table in tables(version)
            }
    return {"format": version, **rows}


@pytest.fixture(params=["1-plain", "2-encrypted"])
def frozen(request):
    return request.param


@pytest.fixture
def older(frozen, location, backend, request, tmp_path, monkeypatch):
    file = shutil.copy(FOLDER / f"{frozen}.db", location if backend == "sqlite" else tmp_path)
    if backend == "postgres":
        server = request.getfixturevalue("postgres_admin")
        load_into_postgres(server, location.rpartition("=")[2], file, int(frozen[0]))
    if key := KEYS[frozen[2:]]:
        monkeypatch.setenv("MEMSTORE_KEY", key.hex() if isinstance(key, bytes) else key)
    return str(location)


def run(command, location):
    result = CliRunner().invoke(cli, command.split(), env={"MEMSTORE_DB": location}, catch_exceptions=False)
    assert result.exit_code == 0, (command, result.output)
    return result.stdout


def test_reading_changes_nothing(older, frozen, tmp_path):
    before = contents(older)
    # The other store recalls with a function of its host's, which no command has.
    for command in (*READS, *(("recall vpn", "review list", "rescan --dry-run") if frozen[0] == "1" else ())):
        run(command, older)
    run(f"backup {tmp_path / 'backup.db'}", older)
    assert "copied and verified" in run(f"copy {older} {tmp_path / 'copy.db'}", older)
    assert contents(older) == before == contents(tmp_path / "backup.db")

    verified = json.loads(run("verify --format json", older))
    assert verified["head"] == json.loads((FOLDER / f"{frozen}.json").read_text())["head"]
    assert (
        verified["entries"]
        == len(before["log"])
        == json.loads(run("stats --format json", older))["log_entries"]
    )


def test_a_disclosure_is_logged_in_the_older_store_and_nothing_else_changes(older):
    before = contents(older)
    assert VPN_NOTE in run("reveal vpn --by ana", older) and VPN_NOTE in run("export", older)
    after = contents(older)
    assert [row[2] for row in after["log"][len(before["log"]) :]] == ["reveal", "export"]
    assert after == {**before, "log": after["log"]}
    assert "reveal" in run("log --by ana --limit 1", older)
    head = json.loads(run("verify --format json", older))["head"]
    with Store(older) as upgraded:
        assert upgraded.verify(head=head).problems == []


def test_a_wrong_key_upgrades_nothing(older):
    before = contents(older)
    with pytest.raises(WrongKey):
        Store(older, key=b"x" * 32)
    assert contents(older) == before
