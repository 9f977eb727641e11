"""How other people spell our fields and labels."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# These mean a memory wherever they stand. The rest of TEXT_KEYS do so only where a record is expected.
SURE_TEXT_KEYS = ("text", "content", "memory", "page_content", "memory_text")
TEXT_KEYS = (
    *SURE_TEXT_KEYS,
    *("document", "body", "fact", "note", "observation", "message", "summary", "notes", "value", "data"),
)
# Keys under which a document keeps its list of memories.
LIST_KEYS = frozenset({
    "memories", "memory", "memory_store", "results", "records", "items", "entries", "notes", "facts",
    "documents", "messages", "observations", "rows", "data",
})  # fmt: skip
# The formats that say nothing of who wrote a record, or why.
GENERIC_FORMATS = ("json", "jsonl", "yaml", "csv")
# What a file's header, or a line of its writer's bookkeeping, is known by, and what else it may say.
HEADER_KEYS = frozenset({
    "type", "kind", "event", "op", "version", "schema", "schema_version", "format", "header", "meta",
})  # fmt: skip
BOOKKEEPING_KEYS = HEADER_KEYS | {
    "id", "uuid", "memory_id", "source", "generator", "count", "total", "timestamp", "ts", "created",
    "created_at", "updated", "updated_at", "last_updated", "exported_at",
}  # fmt: skip
METADATA_KEYS = ("metadata", "meta", "metadata_json", "cmetadata")
# Whose memory it is. In this order they make the namespace of a record that names none.
OWNER_KEYS = ("user_id", "agent_id", "run_id")
# Records that differ in one of these are not versions of one memory.
TENANT_KEYS = (
    "tenant_id", "tenant", "org_id", "organization_id", "workspace_id", "account_id", "customer_id",
    "user_id", "user", "username", "user_name", "owner_id", "session_id", "thread_id", "conversation_id",
)  # fmt: skip

# Read at the top of a record only: in metadata, these words usually describe something else.
IDENTITY_KEYS = {
    "id": ("id", "memory_id", "uuid"),
    "namespace": ("namespace",),
    "source": ("source",),
    "pinned": ("pinned",),
    "supersedes": ("supersedes",),
    "created_at": ("created_at", "created", "timestamp"),
    "updated_at": ("updated_at", "updated", "modified", "modified_at"),
}
# Read at the top of a record, in its metadata and in front matter.
GOVERNING_KEYS = {
    "memory_type": ("memory_type", "type", "kind"),
    "status": ("status",),
    "priority": ("priority",),
    "allowed_action_hint": ("allowed_action_hint", "action_hint", "allowed_action"),
    "verification_required": ("verification_required", "requires_verification", "needs_verification"),
    "epistemic_status": ("epistemic_status",),
    "contradiction_count": ("contradiction_count",),
    "resource_sensitivity": (
        "resource_sensitivity", "sensitivity", "sensitive", "confidentiality", "classification",
    ),
    "governs": ("governs",),
    "retrieval_terms": ("retrieval_terms",),
    "expires_at": ("expires_at", "expiration_date"),
}  # fmt: skip


def _synonyms(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in (meaning, *words.split())}


# Grades that say how sensitive a memory is, but not why. Each declares a class of its own name.
GRADES = ("critical", "high", "medium", "secret", "restricted", "confidential", "private", "sensitive")

LABELS = {
    "status": _synonyms(
        active="current live",
        provisional="draft tentative",
        superseded="replaced deprecated obsolete outdated",
        archived="deleted inactive expired revoked",
    ),
    "priority": _synonyms(normal="medium default", low="", high="", critical="urgent"),
    "allowed_action_hint": _synonyms(
        answer="proceed allow",
        answer_context="",
        archive_only="",
        warn="warning caution",
        verify_first="verify confirm",
        block="deny refuse blocked",
    ),
    "resource_sensitivity": _synonyms(
        ordinary_fact="ordinary low none normal public false no",
        credential="credentials password",
        pii="personal personal_data phi",
        money_movement="",
        safety_critical="",
        export="",
    )
    | {grade: grade for grade in GRADES}
    | {"true": "sensitive", "yes": "sensitive"},
}
BOOLEANS = {
    word: meaning == "true"
    for word, meaning in _synonyms(true="yes y t on 1 1_0 required", false="no n f off 0 0_0").items()
}

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID$)")
_SEPARATORS = re.compile(r"[\W_]+")
_LONGEST_NAME = 200


def fold(name: str) -> str:
    """One spelling for `Memory ID`, `memoryId` and `memory-id`."""
    return _fold(name) if len(name) <= _LONGEST_NAME else name


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    spaced = _CAMEL_HUMP.sub("_", unicodedata.normalize("NFKC", name))
    return _SEPARATORS.sub("_", spaced.casefold()).strip("_")


def first_named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The name, as it is spelt, that folds to the earliest of `wanted`."""
    spelt = {fold(name): name for name in reversed(list(names))}
    return next((spelt[name] for name in wanted if name in spelt), None)
