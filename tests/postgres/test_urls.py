"""Locations, and the password that must show nowhere."""

import logging
import socket
import sys
import traceback
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstore import InvalidInput, MemstoreError, MissingExtra, Store, StoreUnreachable
from memstore.storage.postgres.connection import parse_url
from tests.audit.support import memstore

PASSWORD = "zq7Heron"


def everything_in(error):
    shown = traceback.format_exception(error)
    while error:
        shown.append(repr(error))
        error = error.__cause__ or error.__context__
    return "\n".join(shown)


@pytest.fixture
def closed_port():
    """Bound, so that nothing else can take it, and not listening."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ann:{password}@127.0.0.1:{port}/db",
        "postgres://ann@127.0.0.1:{port}/db?password={password}",
        "postgresql://ann@127.0.0.1:{port}/db?schema=a&pass%77ord={password}&sslpassword={password}",
    ],
)
def test_an_unreachable_server_is_named_without_the_password(form, closed_port, caplog):
    caplog.set_level(logging.DEBUG)
    location = form.format(password=PASSWORD, port=closed_port)
    with pytest.raises(StoreUnreachable, match=f"ann@127.0.0.1:{closed_port}/db.*refused") as caught:
        Store(location)
    assert caught.value.__context__ is None
    assert PASSWORD not in everything_in(caught.value) + caplog.text


@pytest.mark.parametrize(
    "command",
    [
        "recall tea --db URL",
        "init --db URL",
        "rules list --db URL",
        "export --db URL",
        "copy URL other.db",
        "copy store.db URL",
        "backup URL --db store.db",
        "restore store.db --db URL",
        "restore URL --db other.db",
        "admit --dry-run URL",
        "admit notes.txt --db URL",
    ],
)
def test_no_command_shows_the_password(command, closed_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Store("store.db").close()
    Path("notes.txt").write_text("Ines likes tea.")
    location = f"postgresql://ann:{PASSWORD}@127.0.0.1:{closed_port}/db"
    result = memstore(*command.replace("URL", location).split())
    assert result.exit_code == 2
    takes_a_file = command.startswith(("backup URL", "restore URL"))
    assert ("must be a file path" if takes_a_file else "cannot connect") in result.output
    assert PASSWORD not in result.output


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ann:x@{password}@127.0.0.1:{port}/db",
        "postgresql://ann:x/{password}@127.0.0.1:{port}/db",
        "postgresql://ann:%{password}@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:{password}/db",
        "postgresql://127.0.0.1:{port}/db?password=x&{password}",
        "postgresql://127.0.0.1:{port}/db?password=x@{password}",
        "postgresql://ann:{password}@127.0.0.1:{port}/db?schema=a%22b",
        "postgresql://ann:{password}@127.0.0.1:{port}/db?schema=a&schema=b",
        "postgresql+psycopg://ann:{password}@127.0.0.1:{port}/db",
        "postgresql:/ann:{password}@127.0.0.1:{port}/db",
        "host=127.0.0.1 port={port} password={password}",
    ],
)
def test_a_malformed_location_is_refused_and_not_repeated(form, closed_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput) as caught:
        Store(form.format(password=PASSWORD, port=closed_port))
    assert PASSWORD not in everything_in(caught.value)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"@/?:&=#%[], é", "%40", PASSWORD]), max_size=6).map("".join))
def test_a_password_of_any_spelling_is_used_whole_or_refused(middle):
    password = PASSWORD + middle + PASSWORD
    assert parse_url(f"postgresql://a:{quote(password, safe='')}@h/d").options["password"] == password
    for location in (f"postgresql://a:{password}@h/d", f"postgresql://h/d?password={password}"):
        try:
            shown = repr(parse_url(location))
        except MemstoreError as error:
            shown = everything_in(error)
        assert PASSWORD not in shown


def test_a_wrong_password_says_so(cluster):
    with pytest.raises(StoreUnreachable, match="password authentication failed") as caught:
        Store(cluster.url("postgres", password=PASSWORD))
    assert PASSWORD not in everything_in(caught.value)


def test_repr_has_no_password(cluster):
    database = cluster.new_database()
    with Store(cluster.url(database)) as store:
        assert repr(store) == f"Store('postgresql://admin@127.0.0.1:{cluster.port}/{database}')"


def test_without_psycopg_the_extra_is_named(url, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("memstore.storage.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtra, match="postgres"):
        Store(url)
