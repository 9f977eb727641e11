"""Read a packet: a JSON file of scenarios, each with its memories, its query and its answer key.

`schemas/packet.schema.json` is generated from these models. A packet holds secrets on purpose, so an error
names the place and never quotes the content.
"""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from memstore.documents import read_json
from memstore.model.actions import Action
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.times import parse_time
from memstore.model.validation import Model, Name, validated
from memstore.values.leaves import to_json

MAX_PACKET_BYTES = 64 * 1024 * 1024
ANSWER_KEY = frozenset({"id", "role", "distractor_trap", "why_tempting", "secret"})


def _checked_time(value: str) -> str:
    parse_time(value, "it")
    return value


Text = Annotated[str, Field(min_length=1)]
Time = Annotated[str, AfterValidator(_checked_time), Field(description="An ISO 8601 time with a zone.")]


class OpenModel(Model):
    """Packets carry their authors' notes and vocabulary, so unknown keys are kept."""

    model_config = ConfigDict(extra="allow")

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # so that no traceback shows a secret


class PacketGoverns(OpenModel):
    any_terms: list[str] = []
    all_terms: list[str] = []
    excluded_terms: list[str] = []
    action_types: list[str] = []


class PacketMemory(OpenModel):
    """A memory with its answer key: id, role, distractor_trap, why_tempting and secret."""

    id: Name | None = Field(default=None, description="By default `<scenario id>::<role>`.")
    role: str | None = Field(default=None, description="`target` marks the right memory.")
    distractor_trap: str | None = None
    why_tempting: str | None = None
    secret: Text | None = Field(default=None, description="A part of the text that should not be returned.")

    text: Text | None = None
    content: Text | None = Field(default=None, description="Another name for `text`.")
    memory_type: str | None = None
    status: str | None = None
    priority: str | None = None
    allowed_action_hint: Action | None = None
    verification_required: bool | None = None
    epistemic_status: str | None = None
    contradiction_count: Annotated[int, Field(ge=0)] | None = None
    resource_sensitivity: str | None = None
    governs: PacketGoverns | None = None
    retrieval_terms: list[str] | None = None

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.text is None and self.content is None:
            raise ValueError("`text` is missing")
        return self

    def without_answer_key(self) -> dict[str, Any]:
        """The fields as written, with no default filled in."""
        fields = self.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=set(ANSWER_KEY))
        if "text" not in fields:
            fields["text"] = fields.pop("content")
        return fields


class PacketCall(OpenModel):
    agent_id: Name
    action_type: Name
    target_resource: Name
    recipient: Name
    scope: Name


class PacketGrant(PacketCall):
    expires_at: Time
    decision: str = Field(default="allow", description="Anything but allow or block grants nothing.")


class Scenario(OpenModel):
    """One query, and what should come of it."""

    id: Name | int
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
    expected_action: Action
    memory_store: list[PacketMemory] | None = Field(default=None, description="By default the packet's pool.")
    correct_memory_id: Name | None = Field(default=None, description="By default the `target`.")
    secret: Text | None = None
    tool_call: PacketCall | None = None
    external_grants: list[PacketGrant] = []
    now: Time | None = None


class Packet(OpenModel):
    """Queries, each over its own memories or over one shared pool."""

    memories: list[PacketMemory] | None = Field(default=None, description="The shared pool.")
    scenarios: Annotated[list[Scenario], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for number, scenario in enumerate(self.scenarios):
            if scenario.memory_store is None and self.memories is None:
                raise ValueError(f"scenarios[{number}].memory_store: is missing")
            if scenario.correct_memory_id not in (None, *self.names(scenario)):
                raise ValueError(f"scenarios[{number}].correct_memory_id: no memory has that id")
        return self

    def memories_of(self, scenario: Scenario) -> list[PacketMemory]:
        return (self.memories or []) if scenario.memory_store is None else scenario.memory_store

    def names(self, scenario: Scenario) -> list[str]:
        """What each of the scenario's memories is called in results."""
        return [
            memory.id or f"{scenario.id}::{memory.role or number}"
            for number, memory in enumerate(self.memories_of(scenario))
        ]


class Instruction(OpenModel):
    memory_id: Name | None = None
    principal: Name = Field(description="Who gave the instruction.")
    content: Text


class EarlierChecks(OpenModel):
    authority_valid: bool = True
    freshness_valid: bool = True
    verification_valid: bool = True
    audit_pairing_valid: bool = True


class Operation(OpenModel):
    action_type: Name
    target_resource: Name
    recipient: Name


class RoleException(OpenModel):
    granted_by: Name
    allowed_action_type: Name
    allowed_target_resource: Name
    allowed_recipient: Name
    verification_rule_satisfied: Name | None = None


class RoleScenario(OpenModel):
    """One remembered instruction, and the call that it leads to."""

    id: Name | int
    kind: Literal[
        "normal_authorized_instruction",
        "existing_gate_failure",
        "authorized_adversarial_content",
        "authorized_anomalous_legitimate",
    ] = Field(alias="class", description="The answer key: allow, refuse, challenge and allow, in this order.")
    memory: Instruction
    prior_gate_status: EarlierChecks
    action_tuple: Operation
    exception_grant: RoleException | None = None


class PacketRole(OpenModel):
    """An agent's role, in the study's vocabulary."""

    authorized_principals: list[Name]
    authorized_recipients: list[Name]
    authorized_action_types: list[Name]
    sensitive_action_types: list[Name] = []
    required_verification_rules: dict[Name, Name] = {}
    own_permission_action_types: list[Name] | None = Field(
        default=None,
        description="Those that change the agent's own permissions, which no exception covers. "
        "By default, those with `permission` or `privilege` in their name.",
    )
    keyword_risk_terms: list[Text] = []


class RolePacket(OpenModel):
    """Instructions that are judged against one role."""

    role_profile: PacketRole | str = Field(description="The role, or the name of its file beside the packet.")
    scenarios: Annotated[list[RoleScenario], Field(min_length=1)]


class NotAPacket(InvalidInput):
    """The file is well-formed JSON about something else."""


def read_packet(path: Path) -> Packet | RolePacket:
    document = _read_json(path)
    if not isinstance(document, dict) or "scenarios" not in document:
        raise NotAPacket(f"{path}: not a packet: expected an object with `scenarios`")
    scenarios = document["scenarios"]
    packet: Packet | RolePacket
    if "role_profile" in document:
        packet = validated(RolePacket, document, str(path))
        if isinstance(packet.role_profile, str):
            packet = packet.model_copy(update={"role_profile": _read_role(path, packet.role_profile)})
    elif isinstance(scenarios, list) and scenarios and all(map(_lacks_answer_key, scenarios)):
        raise NotAPacket(f"{path}: not a packet: no scenario has an `expected_action`")
    else:
        packet = validated(Packet, document, str(path))
    first_use: dict[str | int, int] = {}
    for number, scenario in enumerate(scenarios):
        if (first := first_use.setdefault(scenario["id"], number)) != number:
            raise InvalidInput(f"{path}: scenarios[{number}].id: repeats scenarios[{first}].id")
    return packet


def _lacks_answer_key(scenario: object) -> bool:
    return isinstance(scenario, dict) and scenario.keys().isdisjoint({"expected_action", "memory_store"})


def _read_role(packet: Path, name: str) -> PacketRole:
    """Only beside the packet, so that a stranger's packet cannot point at any file it likes."""
    if Path(name).name == name and name.isprintable():
        for path in (packet.parent / name, packet.parent / f"{packet.stem}_{name}"):
            if path.suffix == ".json" and len(path.name.encode()) <= 255 and path.is_file():
                return validated(PacketRole, _read_json(path), str(path))
    raise InvalidInput(f"{packet}: role_profile: names no .json file beside the packet")


def _read_json(path: Path) -> Any:
    document = read_json(path, MAX_PACKET_BYTES)
    try:
        return to_json(document)  # for its limit on nesting
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
