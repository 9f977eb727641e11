import json

from click.testing import CliRunner

from memstore.cli import cli
from memstore.files import data_folder

PACKETS = data_folder("packets")
SCOPE = "scope_precedence_role_filter_bm25_metadata_text"
GOVERNANCE = "governance_adjusted_bm25_metadata_text"


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def results(*arguments):
    outcome = run(*arguments, "--format", "json")
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)["results"]


def options(name, values):
    return [part for value in values for part in (name, value)]


def figures(result):
    return result["target_selected"], result["action_correct"], result["false_certainty_errors"]


def load(name):
    return json.loads((PACKETS / f"{name}.json").read_text(encoding="utf-8"))


def write(folder, document, name="packet.json"):
    (folder / name).write_text(json.dumps(document), encoding="utf-8")
    return folder / name


def one_scenario(query, *memories, expected="answer"):
    return {"scenarios": [{"id": "s", "query": query, "expected_action": expected, "memory_store": memories}]}
