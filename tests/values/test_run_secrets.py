"""A program that `run` starts gets the values that it was given, and nothing that opens the store."""

import json
import os
import subprocess
import sys

import pytest

from memstore import Store
from memstore.storage.cipher import generate_key
from tests.values.test_use import remember

# Reversed, so that masking cannot hide what the program was given.
PROGRAM = """
import json, os, sys
print(json.dumps(dict(os.environ))[::-1], *(open(file).read() for file in sys.argv[1:]), sep="\\n")
"""


def run(db, ref, variables, *files):
    command = [sys.executable, "-m", "memstore", "run", "--db", str(db), "--env", f"PW={ref}", "--"]
    done = subprocess.run(
        [*command, sys.executable, "-c", PROGRAM, *files], env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    given, _, printed = done.stdout.decode().partition("\n")
    return json.loads(given[::-1]), printed.strip()


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_key_and_tokens_are_kept_back_under_any_name(tmp_path, in_a_file):
    key, token, file = generate_key(), generate_key(), tmp_path / "key"
    file.write_text(key + "\n")
    with Store(tmp_path / "a.db", key=key) as store:
        ref = remember(store, value="plum7Kettle")
    own = {"MEMSTORE_KEY_FILE": str(file)} if in_a_file else {"MEMSTORE_KEY": key}
    own |= {
        "MEMSTORE_MCP_TOKEN": token,
        "MEMSTORE_BASELINE_KEY": "pepper",
        "COPY": key,
        "AUTH": f"Bearer {token}",
    }
    others = {"EDITOR": "vi", "MEMSTORE_DB": "other.db", "PGPASSWORD": "of-another-database"}
    given, printed = run(tmp_path / "a.db", ref, own | others, file)
    assert not own.keys() & given.keys()
    assert given.items() >= {"PW": "plum7Kettle", **others}.items()
    assert printed == "[credential withheld]"


@pytest.mark.parametrize("url", ["postgresql://app:{}@db/m", "postgresql://app@db/m?password={}"])
@pytest.mark.parametrize("password", ["Tq7%2FvXm2z9", "postgres"])
def test_a_database_keeps_its_password(tmp_path, url, password):
    with Store(tmp_path / "a.db") as store:
        ref = remember(store, value="plum7Kettle")
    url = url.format(password)
    variables = {"MEMSTORE_DB": url, "DATABASE_URL": url, "PGPASSWORD": "other", "PGUSER": "postgres"}
    given, _ = run(tmp_path / "a.db", ref, variables)
    assert given["MEMSTORE_DB"] == given["DATABASE_URL"] == "postgresql://app@db/m"
    assert "PGPASSWORD" not in given and given["PGUSER"] == "postgres"
