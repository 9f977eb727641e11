import json
import shlex

import pytest
from click.testing import CliRunner

from memstore import ApprovalRequired
from memstore.cli import cli

CALL = "--agent payer --action pay --resource invoices/7 --recipient vendor:kiln --scope purchasing"
PROFILE = "id: payables\npurpose: Zahlungen prüfen\nprincipals: [controller]\naction_types: [pay]\n"


@pytest.fixture
def run(store, location):
    def run(line, code=0):
        result = CliRunner().invoke(cli, ["--db", str(location), *shlex.split(line)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--format json" in line else result.output.strip()

    return run


def test_grant_authorize_delegate_revoke(run):
    assert run(f"authorize {CALL}", 1) == "verify_first\n  no grant matches the call"
    grant = run(f"grant {CALL} --expires-at 8h --max-total 10.50 --currency EUR --max-uses 5")
    delegate = run(f"delegate {grant} --agent clerk --max-uses 1 --format json")
    assert (delegate["parent_id"], delegate["max_total"]) == (grant, "10.5")
    assert "only narrow" in run(f"delegate {grant} --agent clerk --expires-at never", 2)
    payment = f"authorize {CALL} --amount 6 --currency EUR"
    run(f"{payment} --dry-run")
    assert run(f"{payment} --format json")["grant_id"] == grant
    assert "max_total" in run(payment, 1)
    assert "6 of 10.5 EUR spent, used 1 of 5" in run("grants --agent payer")
    run(f"revoke {grant}")
    assert [each["state"] for each in run("grants --format json")["grants"]] == ["revoked", "revoked"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"grant {CALL}", "--expires-at"),
        (f"grant {CALL} --expires-at soon", "a span such as 30m"),
        (f"grant {CALL} --expires-at 1h --max-amount lots --currency EUR", "`max_amount`"),
        ("revoke grant-0", "no grant has that id"),
        ("requests approve request-0", "no pending request"),
        ("role set payer missing.yaml", "missing.yaml: No such file"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(run, line, message):
    (error,) = run(line, 2).splitlines()
    assert message in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_role_is_frozen_when_it_is_set(run, tmp_path, encoding):
    file = tmp_path / "role.yaml"
    file.write_text(PROFILE, encoding=encoding, newline="\r\n")
    assert run(f"role check {file}") == "payables is valid"
    run(f"role set payer {file}")
    file.write_text(PROFILE.replace("controller", "stranger"), encoding=encoding)
    run(f"grant {CALL} --expires-at never")
    run(f"authorize {CALL} --principal controller")
    run(f"authorize {CALL} --principal stranger", 1)
    assert run("role list --format json")["roles"]["payer"]["purpose"] == "Zahlungen prüfen"
    run("role remove payer")
    run(f"authorize {CALL}")
    run("verify")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.yaml", PROFILE + "action_types: [zqcanary]\n", "r.yaml:5: a key is repeated"),
        ("r.json", '{"id": "a", "id": "zqcanary"}', "r.json: a key is repeated"),
        ("r.json", '{"id":\nzqcanary}', "r.json:2: not valid JSON"),
        ("r.yaml", "id: [zqcanary", "r.yaml:1: not valid YAML"),
        ("r.yaml", PROFILE + "recipents: [zqcanary]\n", "did you mean `recipients`"),
        ("r.yaml", "", "r.yaml: input should be"),
        ("r.yaml", ALIAS_BOMB, "larger than 1 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_profile_names_the_place(run, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    error = run(f"role check {tmp_path / name}", 2)
    assert message in error
    assert "zqcanary" not in error


def test_requests_are_shown_as_plain_text_and_answered(run, store):
    @store.agent("mailer").guard(action_type="send", target_resource="mail", recipient="{to}", scope="news")
    def send(to, body):
        return "sent"

    for to in ("ann", "bo"):
        with pytest.raises(ApprovalRequired):
            send(to, "\x1b[2J\nhi")
    assert '{"body": "\\u001b[2J\\nhi", "to": "ann"}' in run("requests")
    ann, bo = run("requests list --format json")["requests"]
    run(f"requests approve {ann['id']} --expires-at 5m")
    assert run(f"requests --format json reject {bo['id']}") == {"rejected": bo["id"]}
    assert run("requests") == "0 pending"
    assert send("ann", "\x1b[2J\nhi") == "sent"
