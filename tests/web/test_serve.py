"""The command, and its file of reviewers."""

import re
import signal
import socket
import subprocess
import sys

import httpx2
import pytest
from click.testing import CliRunner

from memstore import Store
from memstore.cli import cli
from memstore.web.sessions import read_reviewers
from tests.web.support import PASSWORD, SECRET_NOTE, TOKEN, Reviewer, signed


@pytest.fixture
def db(tmp_path):
    with Store(tmp_path / "store.db", mode="quarantine") as store:
        store.add(SECRET_NOTE)
    return str(tmp_path / "store.db")


def error_of(*arguments):
    result = CliRunner().invoke(cli, ["serve", *arguments], catch_exceptions=False)
    assert result.exit_code == 2
    return result.output


def test_it_prints_a_token_serves_on_loopback_and_stops(db):
    command = [sys.executable, "-m", "memstore", "serve", "--db", db, "--port", "0", "--name", "night shift"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.fullmatch(r"serving (http://127\.0\.0\.1:\d+)\n", server.stderr.readline())[1]
            token = server.stderr.readline().split()[-1]
            with httpx2.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60) as client:
                reviewer = Reviewer(None, url)
                reviewer.client = client
                assert PASSWORD in reviewer.press(reviewer.sign_in(token), "Show values").text
        finally:
            server.send_signal(signal.SIGINT)
        logged = server.stderr.read()
    assert server.returncode == 0
    assert "night shift signed in" in logged and PASSWORD not in logged and token not in logged
    with Store(db) as store:
        assert signed(store, "reveal") == [("night shift", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.yaml", f"# On duty\r\nrevisão: {TOKEN}\r\n"), ("a.json", f'{{"revisão": "{TOKEN}"}}')],
)
def test_a_file_of_reviewers(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read_reviewers(tmp_path / name) == {"revisão": TOKEN}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "one or more of `name: token`"),
        (f"- {TOKEN}", "one or more of `name: token`"),
        (f"day: {TOKEN}\nday: {TOKEN}u", ":2: a key is repeated"),
        (f"day: {TOKEN}\nnight: {TOKEN}", "reviewer 2 is also somebody else's"),
        (f"{TOKEN}: day", "reviewer 1 must be at least 32"),
        (f"day: {'1' * 40}", "put it in quotes"),
        (f"' ': {TOKEN}", "name of reviewer 1"),
        (f"day: [{TOKEN}", "not valid YAML"),
    ],
)
def test_a_bad_file_is_named_and_no_token_is_quoted(db, tmp_path, content, problem):
    (file := tmp_path / "reviewers.yaml").write_text(content)
    output = error_of("--db", db, "--reviewers", str(file))
    assert problem in output and str(file) in output and TOKEN not in output


def test_bad_options(db, tmp_path):
    assert "--public-url" in error_of("--db", db, "--host", "0.0.0.0")
    assert "gives each name" in error_of("--db", db, "--reviewers", "a.yaml", "--name", "day")
    assert "absent.db" in error_of("--db", str(tmp_path / "absent.db"))
    assert not (tmp_path / "absent.db").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in error_of("--db", db, "--port", str(taken.getsockname()[1]))


def test_a_missing_extra_is_named(db, monkeypatch):
    monkeypatch.delitem(sys.modules, "memstore.web")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "pip install '.[web]'" in error_of("--db", db)
