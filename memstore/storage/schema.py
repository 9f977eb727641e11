"""The tables, declared once for every back end.

Each entry of `MIGRATIONS` takes a store from one format version to the next. A released entry never
changes: a change of format is a new entry.
"""

import re
from collections.abc import Iterator, Mapping

from memstore.model.errors import NotAStore

_FORMAT_1 = (
    "CREATE TABLE settings (id {key}, revision {text} NOT NULL, document {text} NOT NULL)",
    # The only table with a memory's text. See contents.py for why its rows never move.
    "CREATE TABLE contents (doc {key}, body {bytes} NOT NULL)",
    """CREATE TABLE memories (
        ref {key},
        space {text} NOT NULL,
        id {text} NOT NULL,
        doc {int} NOT NULL,
        version {int} NOT NULL,
        writer {text} NOT NULL,
        held {int} NOT NULL,
        status {text} NOT NULL,
        classes {text} NOT NULL,
        governed {int} NOT NULL,
        ungated {int} NOT NULL,
        pinned {int} NOT NULL,
        expires_at {real},
        fingerprint {int} NOT NULL,
        UNIQUE (space, id),
        CONSTRAINT sensitive_needs_authority CHECK (classes = '' OR governed = 1 OR held = 1 OR ungated = 1)
    )""",
    "CREATE INDEX memories_by_fingerprint ON memories (fingerprint)",
    "CREATE INDEX memories_pinned ON memories (space) WHERE pinned = 1",
    "CREATE INDEX memories_held ON memories (space, id) WHERE held = 1",
    """CREATE TABLE past_versions (
        ref {int} NOT NULL, version {int} NOT NULL, doc {int} NOT NULL, PRIMARY KEY (ref, version)
    ) {clustered}""",
    """CREATE TABLE log (
        seq {key},
        at {int} NOT NULL,
        event {text} NOT NULL,
        outcome {text},
        actor {text} NOT NULL,
        namespace {text},
        memory_id {text},
        ref {int},
        classes {text} NOT NULL,
        detail {text} NOT NULL,
        hash {text} NOT NULL
    )""",
    # Erasures that are committed, but whose old pages the database may still hold.
    "CREATE TABLE unpurged (seq {key})",
    # Only the host writes these two. A grant's columns after `document` are derived from it.
    """CREATE TABLE grants (
        seq {key},
        salt {text} NOT NULL,
        document {text} NOT NULL,
        id {text} NOT NULL UNIQUE,
        agent_id {text} NOT NULL,
        namespace {text} NOT NULL,
        live_until {int} NOT NULL,
        match_key {int} NOT NULL,
        without_agent_id {int},
        without_action_type {int},
        without_target_resource {int},
        without_recipient {int},
        without_scope {int}
    )""",
    "CREATE INDEX grants_by_agent ON grants (agent_id, seq)",
    "CREATE INDEX grants_by_match ON grants (match_key, namespace, live_until)",
    "CREATE INDEX grants_near_agent ON grants (without_agent_id, namespace, live_until)",
    "CREATE INDEX grants_near_action ON grants (without_action_type, namespace, live_until)",
    "CREATE INDEX grants_near_resource ON grants (without_target_resource, namespace, live_until)",
    "CREATE INDEX grants_near_recipient ON grants (without_recipient, namespace, live_until)",
    "CREATE INDEX grants_near_scope ON grants (without_scope, namespace, live_until)",
    "CREATE TABLE roles (agent_id {text} PRIMARY KEY, salt {text} NOT NULL, document {text} NOT NULL)",
    # Running figures, one row for each use. An agent's process needs only to read and insert.
    """CREATE TABLE grant_uses (
        grant_id {text} NOT NULL, uses {int} NOT NULL, total {text} NOT NULL, PRIMARY KEY (grant_id, uses)
    ) {clustered}""",
    "CREATE INDEX grant_uses_by_total ON grant_uses (grant_id, total)",
    """CREATE TABLE requests (
        id {text} PRIMARY KEY,
        agent_id {text} NOT NULL,
        namespace {text} NOT NULL,
        status {text} NOT NULL,
        created_at {real} NOT NULL,
        expires_at {real} NOT NULL,
        digest {text} NOT NULL,
        salt_doc {int} NOT NULL,
        call_doc {int},
        grant_id {text}
    )""",
    "CREATE INDEX requests_by_agent ON requests (agent_id, namespace)",
    "CREATE INDEX requests_by_expiry ON requests (expires_at)",
    # The search index. It is derived from the tables above and is rebuilt when its version changes.
    """CREATE TABLE index_tail (
        space {text} NOT NULL, doc {int} NOT NULL, expires_at {real}, terms {bytes} NOT NULL,
        PRIMARY KEY (space, doc)
    ) {clustered}""",
    """CREATE TABLE index_segments (
        stamp {key}, space {text} NOT NULL, first_doc {int} NOT NULL, last_doc {int} NOT NULL,
        data {bytes} NOT NULL
    )""",
    "CREATE INDEX index_segments_by_space ON index_segments (space, first_doc, last_doc)",
    """CREATE TABLE index_policies (
        term {int} NOT NULL, space {text} NOT NULL, doc {int} NOT NULL, PRIMARY KEY (term, space, doc)
    ) {clustered}""",
    "CREATE INDEX index_policies_by_doc ON index_policies (doc)",
)

# Also, records gain `repair`, `retired_by` and the kinds of their spans; see store/opening.py.
_FORMAT_2 = (
    # For a current memory, the row of `contents` that holds its vectors. Derived, as the index is.
    "CREATE TABLE index_vectors (doc {key}, vectors_doc {int} NOT NULL)",
    # Only the host writes it.
    "CREATE TABLE issuers (name {text} PRIMARY KEY, salt {text} NOT NULL, document {text} NOT NULL)",
    # The queue, read without the rest of the store. Only what waits is in these.
    "CREATE INDEX memories_held_by_age ON memories (doc, space, writer, classes) WHERE held = 1",
    "CREATE INDEX memories_held_by_kind ON memories (space, writer, classes, doc) WHERE held = 1",
    "CREATE INDEX requests_pending ON requests (salt_doc) WHERE status = 'pending'",
    # For filters that few rows match. An ordinary write is in neither.
    "CREATE INDEX memories_sensitive ON memories (space, id) WHERE classes <> '' AND held = 0",
    """CREATE INDEX log_attributed ON log (seq) WHERE substr(detail, 3, 3) = 'by"'""",
    # Why the call waits, as a JSON list. They are the log's reasons, so they hold no value.
    "ALTER TABLE requests ADD COLUMN reasons {text} NOT NULL DEFAULT '[]'",
    # A grant's salt and document move to `contents`, and their columns stay empty. See grants.py.
    "ALTER TABLE grants ADD COLUMN doc {int}",
    "ALTER TABLE grants ADD COLUMN digest {text}",
)


# Part of format 3: the key of each table's copy, and its columns. See sql.py.
COPIES = {
    "memories": (
        "space, id",
        "space id doc version writer held status classes governed pinned expires_at "
        "queued run trail proposes",
    ),
    "past_versions": ("ref, version", "ref version doc"),
    "grants": (
        "seq",
        "seq salt document id agent_id namespace digest live_until match_key doc without_agent_id "
        "without_action_type without_target_resource without_recipient without_scope",
    ),
    "grant_uses": ("grant_id, uses", "grant_id uses total"),
    "roles": ("agent_id", "agent_id salt document"),
    "issuers": ("name", "name salt document"),
    "settled_calls": ("call_key", "call_key outcome"),
    "runs": ("key", "key name agent_id namespace step origins"),
    "index_tail": ("space, doc", "space doc"),
    "index_segments": ("stamp", "stamp space first_doc last_doc"),
    "index_policies": ("term, space, doc", "term space doc"),
    "index_vectors": ("doc", "doc vectors_doc"),
}
_MEMORIES = ("memories", "memories_copy")
# A memory's run, its step, and the id of the memory that it proposes to change. Most have none.
_OF_RUNS = ("run", "trail", "proposes")


def _copies(*earlier: str) -> Iterator[str]:
    """Make and fill the copies. A column has the type that the earlier statements give its name."""
    types = dict(re.findall(r"(\w+) (\{\w+\})", " ".join(earlier).replace("{key}", "{int}")))
    for table, (key, columns) in COPIES.items():
        declared = ", ".join(f"{name} {types[name]}" for name in columns.split())
        yield f"CREATE TABLE {table}_copy ({declared}, PRIMARY KEY ({key})) {{clustered}}"
        yield f"INSERT INTO {table}_copy SELECT {', '.join(columns.split())} FROM {table}"


_FORMAT_3: tuple[str, ...] = (
    # For a version that was written under a retention period: when later writes are to erase it.
    "ALTER TABLE memories ADD COLUMN erase_at {real}",
    "CREATE INDEX memories_to_erase ON memories (erase_at) WHERE erase_at IS NOT NULL",
    "ALTER TABLE past_versions ADD COLUMN erase_at {real}",
    "CREATE INDEX past_versions_to_erase ON past_versions (erase_at) WHERE erase_at IS NOT NULL",
    # `source` is a hash of the name of an imported memory's source. See store/importing.py.
    *(f"ALTER TABLE memories ADD COLUMN {column} {{text}}" for column in ("source", *_OF_RUNS)),
    # The log's last `seq` when it joined the queue. Rows of `contents` are not in order of commit.
    "ALTER TABLE memories ADD COLUMN queued {int} NOT NULL DEFAULT 0",
    "ALTER TABLE requests ADD COLUMN queued {int} NOT NULL DEFAULT 0",
    "CREATE INDEX requests_queued ON requests (queued, salt_doc) WHERE status = 'pending'",
    "DROP INDEX requests_pending",
    # The run that made the call, and its trail at the time.
    "ALTER TABLE requests ADD COLUMN run {text}",
    "ALTER TABLE requests ADD COLUMN step {text} NOT NULL DEFAULT ''",
    "ALTER TABLE requests ADD COLUMN origins {text} NOT NULL DEFAULT '[]'",
    # A call that came through an agent framework has a key, and is decided once. See requests.py.
    "ALTER TABLE requests ADD COLUMN call_key {text}",
    "CREATE INDEX requests_by_call ON requests (call_key) WHERE call_key IS NOT NULL",
    "CREATE TABLE settled_calls (call_key {text} PRIMARY KEY, outcome {text} NOT NULL) {clustered}",
    # The calls that a grant with no `max_total` has allowed. See grants.py.
    """CREATE TABLE grant_calls (
        grant_id {text} NOT NULL, currency {text} NOT NULL, amount {text} NOT NULL, nonce {text} NOT NULL,
        PRIMARY KEY (grant_id, currency, amount, nonce)
    ) {clustered}""",
    # Only the host writes it. See waivers.py.
    """CREATE TABLE waivers (
        id {text} PRIMARY KEY, namespace {text} NOT NULL, lookup {text} NOT NULL, doc {int} NOT NULL
    )""",
    "CREATE UNIQUE INDEX waivers_by_namespace ON waivers (namespace, lookup)",
    # What each run has read. See runs.py.
    """CREATE TABLE runs (
        key {text} PRIMARY KEY, name {text} NOT NULL, agent_id {text} NOT NULL, namespace {text} NOT NULL,
        step {text} NOT NULL, origins {text} NOT NULL
    ) {clustered}""",
    """CREATE TABLE steps (
        id {text} NOT NULL, parent {text} NOT NULL, run {text}, origin {text}, PRIMARY KEY (id, parent)
    ) {clustered}""",
    "CREATE INDEX steps_by_parent ON steps (parent, run)",
    "CREATE INDEX steps_by_origin ON steps (origin, run) WHERE origin IS NOT NULL",
)
_FORMAT_3 += (
    *_copies(*_FORMAT_1, *_FORMAT_2, *_FORMAT_3),
    *(f"CREATE INDEX {table}_by_name ON {table} (name)" for table in ("runs", "runs_copy")),
    # With every column that a listing of the whole queue reads.
    *(f"CREATE INDEX {t}_queued ON {t} (queued, doc, space, classes) WHERE held = 1" for t in _MEMORIES),
    *(
        f"CREATE INDEX {table}_by_{column} ON {table} ({column}, space, id) WHERE {column} IS NOT NULL"
        for table in _MEMORIES
        for column in _OF_RUNS
    ),
    # With every column that a recall asks for, or SQLite reads the whole namespace instead.
    """CREATE INDEX memories_copy_pinned ON memories_copy (pinned, space, expires_at, doc, version, held)
    WHERE pinned = 1""",
    "CREATE INDEX memories_copy_held ON memories_copy (space, id) WHERE held = 1",
    "CREATE INDEX memories_copy_held_by_age ON memories_copy (doc, version, writer, classes) WHERE held = 1",
    "CREATE INDEX memories_copy_sensitive ON memories_copy (space, id) WHERE classes <> '' AND held = 0",
    "CREATE INDEX grants_copy_by_id ON grants_copy (id)",
    "CREATE INDEX grants_copy_by_agent ON grants_copy (agent_id, seq)",
    "CREATE INDEX grants_copy_by_match ON grants_copy (match_key, namespace, live_until)",
    "CREATE INDEX grant_uses_copy_by_total ON grant_uses_copy (grant_id, total)",
    "CREATE INDEX index_segments_copy_by_space ON index_segments_copy (space, first_doc, last_doc)",
    "CREATE INDEX index_policies_copy_by_doc ON index_policies_copy (doc)",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_FORMAT_1, _FORMAT_2, _FORMAT_3)


def format_version() -> int:
    return len(MIGRATIONS)


def known_format(version: int, name: object) -> int:
    if version > (ours := format_version()):
        raise NotAStore(f"{name}: written in format {version}, newer than this memstore's {ours}; upgrade it")
    return version


def statements_from(version: int, types: Mapping[str, str], until: int | None = None) -> Iterator[str]:
    """What takes a store at this version to another, by default the latest, in a back end's own types."""
    return (statement.format_map(types) for migration in MIGRATIONS[version:until] for statement in migration)
