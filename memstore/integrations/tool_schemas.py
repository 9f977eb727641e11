"""The memory tools' JSON Schemas. They use no `$ref` and no `anyOf`, which the strictest clients refuse."""

from typing import Any

from memstore.admission.decision import Outcome
from memstore.admission.parsing import load_schema
from memstore.model.actions import Action

Schema = dict[str, Any]

MOST_HITS = 50

_STRING = {"type": "string"}
_BOOLEAN = {"type": "boolean"}
_TIME = {"type": "string", "format": "date-time"}
_ACTIONS = [action.value for action in Action]
_NAMESPACE = {"type": "string", "description": "Your own namespace (the default) or one below it, in full."}


def _arguments(*required: str, **properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _or_null(schema: Schema) -> Schema:
    return {**schema, "type": [schema["type"], "null"]}


def _plain(schema: Schema, definitions: Schema) -> Schema:
    """With references written out. An optional field is simply one that is not required."""
    if "anyOf" in schema:
        (branch,) = (branch for branch in schema["anyOf"] if branch.get("type") != "null")
        schema = {**schema, **branch}
    if "$ref" in schema:
        schema = {**definitions[schema["$ref"].rpartition("/")[2]], **schema}
    # A model that sees defaults tends to send them, which is how a secret gets labelled as ordinary.
    dropped = ("anyOf", "$ref", "$defs", "$schema", "title", "default")
    plain = {key: value for key, value in schema.items() if key not in dropped}
    if "properties" in plain:
        plain["properties"] = {name: _plain(spec, definitions) for name, spec in plain["properties"].items()}
    return plain


def _memory() -> Schema:
    memory = load_schema("memory")
    schema = _plain(memory, memory["$defs"])
    fields = schema["properties"]
    fields["namespace"] = _NAMESPACE
    fields["memory_type"]["description"] = (
        "Any word, such as fact or preference. Only the host writes policies."
    )
    fields["allowed_action_hint"]["description"] = "What may be done with the memory when it is recalled."
    return schema


MEMORY = _memory()
_ID = {"type": "string", "description": "As `remember`, `recall` or `list` gave it."}
_FILTERS: dict[str, Schema] = {
    "since": {"type": "string", "description": "Only what changed on or after this ISO 8601 date or time."},
    "until": {"type": "string", "description": "Only what changed before this."},
    "where": {"type": "object", "description": 'Metadata that must match, such as {"tags": "family"}.'},
    "namespace": _NAMESPACE,
}
QUERY = _arguments(
    "query",
    query={"type": "string", "description": "The question or task, in words."},
    k={"type": "integer", "minimum": 1, "maximum": MOST_HITS, "description": "How many hits; 5 by default."},
    **_FILTERS,
)
LISTING = _arguments(
    limit={"type": "integer", "minimum": 1, "maximum": MOST_HITS, "description": "20 by default."},
    cursor={"type": "string", "description": "From the page before."},
    status={
        **MEMORY["properties"]["status"],
        "description": "By default, what is neither superseded nor archived.",
    },
    **_FILTERS,
)
ONE_MEMORY = _arguments("id", id=_ID, namespace=_NAMESPACE)
# The fields are described under `remember`, and each description would cost its tokens twice.
_BARE_FIELDS = {
    name: {key: value for key, value in spec.items() if key != "description"}
    for name, spec in MEMORY["properties"].items()
}
EDIT = _arguments(
    "id",
    **{**_BARE_FIELDS, **ONE_MEMORY["properties"]},
    expected_version={"type": "integer", "description": "Change nothing unless it is still at this version."},
)

_RULES = _list_of(_record(rule=_STRING, message=_STRING))
DECISION = _record(
    outcome={"type": "string", "enum": [outcome.value for outcome in Outcome]},
    id=_or_null(_STRING),
    classes=_list_of(_STRING),
    violations=_RULES,
    warnings=_RULES,
    fix=_or_null({"type": "object"}),
    duplicate=_BOOLEAN,
    similar=_list_of(_STRING),
    message=_STRING,
)
_SHARED: dict[str, Schema] = {
    "id": _STRING,
    "namespace": _STRING,
    "text": _STRING,
    "action": {"type": "string", "enum": _ACTIONS},
    "classes": _list_of(_STRING),
    "withheld": _BOOLEAN,
    "values": _list_of(_record(ref=_STRING, sensitivity=_STRING, label=_STRING)),
    "source": _or_null(_STRING),
    "metadata": {"type": "object"},
    "updated_at": _TIME,
}
SHARED_FIELDS = tuple(_SHARED)
_HITS = _list_of(_record(**_SHARED, score={"type": "number"}))
RECALL = _record(
    action={"type": ["string", "null"], "enum": [*_ACTIONS, None]},
    governed_by=_list_of(_STRING),
    reasons=_list_of(_STRING),
    hits=_HITS,
    pinned=_HITS,
    policies=_HITS,
)
REVEALED = _record(**_SHARED, created_at=_TIME, expires_at=_or_null(_TIME))
WHOLE = _record(**_SHARED, version={"type": "integer"}, status=_STRING)
PAGE = _record(memories=_list_of(_record(**_SHARED, shortened=_BOOLEAN)), cursor=_or_null(_STRING))
FORGOTTEN = _record(forgotten=_BOOLEAN)
