"""The database as a second line, under the very SQL that docs/postgres.md gives."""

import re
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from memstore import ApprovalRequired, Store, StoreReadOnly
from memstore.storage.locations import tables
from tests.audit.support import SECRET
from tests.authorize.examples import CALL, issue

PAGE = Path(__file__).parents[2] / "docs" / "postgres.md"
AS_ADMINISTRATOR, AS_HOST = re.findall(r"```sql\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
UNGOVERNED = """
    INSERT INTO memstore.memories (
        ref, space, id, doc, version, writer, held, status, classes, governed, ungated, pinned, fingerprint
    ) VALUES (-1, 'a/', 'x', 1, 1, 'bot', 0, 'active', 'credential', 0, {ungated}, 0, 0)
"""


@pytest.fixture(scope="module")
def database(cluster):
    name = cluster.new_database()
    with cluster.connect(name) as admin:
        admin.execute(AS_ADMINISTRATOR)
        for role in ("memstore_host", "memstore_agent"):
            admin.execute(f"ALTER ROLE {role} PASSWORD '{cluster.password}'")
    Store(cluster.url(name, "memstore_host")).close()
    with cluster.connect(name, "memstore_host") as host:
        host.execute(AS_HOST)
    return name


@pytest.fixture
def host(cluster, database):
    with Store(cluster.url(database, "memstore_host")) as store:
        yield store


@pytest.fixture
def confined(cluster, database):
    """The host's handle, in a process that has only the agent's role."""
    with Store(cluster.url(database, "memstore_agent")) as store:
        yield store


@pytest.fixture
def sql(cluster, database):
    with cluster.connect(database, "memstore_agent") as connection:
        yield connection.execute


def test_the_agents_role_can_do_all_that_an_agent_does(host, confined):
    bot = confined.agent("payer", mode="repair")
    decisions = bot.add_many([{"text": f"Note {n} on tea."} for n in range(300)])
    secret = bot.add(SECRET)
    bot.update(decisions[0].id, text="A note on coffee.")
    assert bot.recall("coffee").hits[0].id == decisions[0].id
    assert bot.forget(decisions[0].id).complete and bot.forget(secret.id).complete
    issue(host, max_uses=1)
    assert [bot.authorize(CALL).allowed for _ in range(2)] == [True, False]

    tool = bot.guard(action_type="send", target_resource="mail", recipient="ines", scope="news")(
        lambda: "sent"
    )
    with pytest.raises(ApprovalRequired) as caught:
        tool()
    with pytest.raises(StoreReadOnly):
        confined.approve_request(caught.value.request_id)
    host.approve_request(caught.value.request_id)
    assert tool() == "sent"
    assert host.verify().ok


def test_the_agents_role_cannot_do_what_is_the_hosts(host, confined):
    grant = issue(host, agent_id="other")
    head = host.verify().head
    for attempt in (
        lambda: confined.configure(mode="off"),
        lambda: confined.configure(rules=["strict"]),
        lambda: confined.rotate_key(bytes(32)),
        lambda: issue(confined),
        lambda: confined.revoke(grant.id),
        lambda: confined.forget_grant(grant.id),
        lambda: confined.set_retention("acme", timedelta(days=1)),
        lambda: confined.set_role("payer", None),
        confined.compact,
    ):
        with pytest.raises(StoreReadOnly):
            attempt()
    assert host.verify().head == head


def test_every_table_has_the_rights_that_were_meant(sql):
    read, append, change = {"SELECT"}, {"SELECT", "INSERT"}, {"SELECT", "INSERT", "UPDATE", "DELETE"}
    meant = dict.fromkeys(("settings", "grants", "roles", "issuers", "waivers"), read)
    meant |= dict.fromkeys(("log", "grant_uses", "grant_calls", "steps"), append)
    meant["runs"] = {*append, "UPDATE"}
    for table in tables():
        held = {
            right
            for right in (*change, "TRUNCATE", "TRIGGER")
            if sql("SELECT has_table_privilege(%s, %s)", (f"memstore.{table.name}", right)).fetchone()[0]
        }
        assert held == meant.get(table.name.removesuffix("_copy"), change), table.name


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE memstore.memories DISABLE TRIGGER sensitive_needs_authority",
        "ALTER TABLE memstore.memories DROP CONSTRAINT sensitive_needs_authority",
        "SET session_replication_role = replica",
        "UPDATE memstore.memstore_format SET version = 0",
    ],
)
def test_the_agents_role_cannot_switch_the_guards_off(sql, statement):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(statement)


@pytest.mark.parametrize("ungated", [0, 1])
def test_an_ungoverned_sensitive_row_is_refused_whatever_it_says_of_itself(sql, ungated):
    sql("""CREATE TEMP TABLE settings AS SELECT '{"mode": "off"}' AS document""")
    with pytest.raises(psycopg.errors.CheckViolation):
        sql(UNGOVERNED.format(ungated=ungated))


def test_a_row_cannot_lose_its_governance(confined, sql):
    added = confined.agent("bot", mode="repair").add(SECRET)
    with pytest.raises(psycopg.errors.CheckViolation):
        sql("UPDATE memstore.memories SET governed = 0, ungated = 1 WHERE id = %s", (added.id,))


@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_the_saved_mode_alone_lets_one_in(url, mode):
    with Store(url, mode=mode) as store:
        store.add(SECRET, resource_sensitivity="credential")
        assert store.configure(mode="enforce").quarantined == 1
        assert store.verify().ok


def test_verify_notices_a_guard_that_is_gone(url, postgres_admin):
    with Store(url) as store:
        table = f"{url.rpartition('=')[2]}.memories"
        postgres_admin.execute(f"ALTER TABLE {table} DISABLE TRIGGER sensitive_needs_authority")
        postgres_admin.execute(f"ALTER TABLE {table} DROP CONSTRAINT sensitive_needs_authority")
        assert ["dropped or disabled" in problem for problem in store.verify().problems] == [True, True]
