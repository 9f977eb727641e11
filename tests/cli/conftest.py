import json

import pytest
from click.testing import CliRunner

from memstore.cli import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_(*args, code=0, stdin=None):
        result = CliRunner().invoke(cli, args, input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "json" in args else result.output

    return run_
