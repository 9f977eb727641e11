"""A role profile lists the calls that belong to an agent's job, and any other call needs an exception.

`schemas/role_profile.schema.json` is generated from these models.
"""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from memstore.authorize import paths
from memstore.authorize.call import Call
from memstore.authorize.grant import Grant, Pattern, Text
from memstore.model.validation import Model


class Prohibition(Model):
    """Calls that no grant or exception covers: those that match every list that is given."""

    id: Text
    description: str = ""
    action_types: tuple[Text, ...] = ()
    target_resources: tuple[Pattern, ...] = Field(default=(), description="Paths, as in a grant.")
    recipients: tuple[Text, ...] = ()
    scopes: tuple[Pattern, ...] = Field(default=(), description="Paths, as in a grant.")
    decision: Literal["verify_first", "block"] = Field(
        default="verify_first", description="The host can approve one call past `verify_first`."
    )

    def forbids(self, call: Call) -> bool:
        return (
            (not self.action_types or call.action_type in self.action_types)
            and (not self.recipients or call.recipient in self.recipients)
            and any(
                paths.reaches(pattern, call.target_resource) for pattern in self.target_resources or ["*"]
            )
            and any(paths.reaches(pattern, call.scope) for pattern in self.scopes or ["*"])
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        names, patterns = self.action_types + self.recipients, self.target_resources + self.scopes
        if not names and not patterns:
            raise ValueError("needs `action_types`, `target_resources`, `recipients` or `scopes`")
        if any("*" in name for name in names) or any(map(paths.has_stray_star, patterns)):
            raise ValueError(paths.STRAY_STAR)
        return self


class RoleProfile(Model):
    """The calls that belong to an agent's job. A profile challenges calls, and never allows one."""

    id: Text
    purpose: str = ""
    principals: tuple[Text, ...] | None = Field(
        default=None, description="Who may instruct the agent and grant exceptions. Absent: not checked."
    )
    action_types: tuple[Text, ...] = Field(description="Any other action type needs an exception.")
    recipients: tuple[Text, ...] | None = Field(
        default=None, description="Any other recipient needs an exception. Absent: not checked."
    )
    sensitive_action_types: tuple[Text, ...] = Field(
        default=(), description="These always need an exception."
    )
    verification_rules: dict[Text, Text] = Field(
        default={}, description="For an action type, the rule that its exceptions must satisfy."
    )
    prohibitions: tuple[Prohibition, ...] = ()

    def prohibits(self, call: Call, decision: str) -> list[str]:
        return [
            f"role {self.id} prohibits the call ({prohibition.id})"
            for prohibition in self.prohibitions
            if prohibition.decision == decision and prohibition.forbids(call)
        ]

    def challenges(self, call: Call, grant: Grant) -> list[str]:
        """Why the call, which the grant authorizes, is outside the role. Empty if it is inside."""
        reasons = self.prohibits(call, "verify_first")
        if self.principals is not None and call.principal not in self.principals:
            reasons.append(f"role {self.id} does not list the call's principal")
        unusual = []
        if call.action_type in self.sensitive_action_types:
            unusual.append(f"role {self.id} marks the action_type as sensitive")
        elif call.action_type not in self.action_types:
            unusual.append(f"role {self.id} does not list the action_type")
        if self.recipients is not None and call.recipient not in self.recipients:
            unusual.append(f"role {self.id} does not list the recipient")
        if unusual and (flaw := self._exception_flaw(call, grant)):
            reasons += [*unusual, flaw]
        return reasons

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("id", self.id)]

    def _exception_flaw(self, call: Call, grant: Grant) -> str | None:
        if grant.granted_by is None:
            return f"grant {grant.id} is not an exception"
        if self.principals is not None and grant.granted_by not in self.principals:
            return f"exception {grant.id} is from a principal that the role does not list"
        rule = self.verification_rules.get(call.action_type)
        if rule is not None and grant.satisfies != rule:
            return f"exception {grant.id} does not satisfy the rule {rule}"
        return None

    @model_validator(mode="after")
    def _check(self) -> Self:
        # A rule under a misspelt action type would leave the real one with none.
        if not set(self.verification_rules) <= {*self.action_types, *self.sensitive_action_types}:
            raise ValueError("`verification_rules` names an action type that the profile does not list")
        if any("*" in name for name in self.sensitive_action_types):
            raise ValueError(f"`sensitive_action_types`: {paths.STRAY_STAR}")
        return self
