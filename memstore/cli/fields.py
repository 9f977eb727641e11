"""A memory's fields as flags, and back."""

import json
import shlex
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from memstore.errors import InvalidInput

Command = TypeVar("Command", bound=Callable[..., Any])

_GOVERNS_FLAGS = {
    "any_terms": "--governs",
    "all_terms": "--governs-all",
    "excluded_terms": "--governs-excluded",
    "action_types": "--governs-action",
}
_FLAGS = {
    "resource_sensitivity": "--sensitivity",
    "allowed_action_hint": "--hint",
    "priority": "--priority",
}
_OPTIONS = (
    click.option("--type", "--memory-type", "memory_type", metavar="WORD", help="context, fact, policy, ..."),
    click.option("--status", metavar="STATUS", help="active, provisional, superseded or archived."),
    click.option("--priority", metavar="LEVEL", help="normal, low, high or critical."),
    click.option(
        "--hint",
        "--allowed-action-hint",
        "allowed_action_hint",
        metavar="ACTION",
        help="answer, verify_first, ...",
    ),
    click.option(
        "--verification-required/--no-verification-required",
        default=None,
        help="It must be verified before it is acted on.",
    ),
    click.option("--epistemic-status", metavar="WORD", help="How settled it is: contested, unresolved, ..."),
    click.option("--contradiction-count", type=int, help="How often it has been contradicted."),
    click.option(
        "--sensitivity",
        "--resource-sensitivity",
        "resource_sensitivity",
        metavar="CLASS",
        help="The declared class.",
    ),
    *(
        click.option(flag, name, multiple=True, metavar="A,B", help=f"governs.{name}. Repeatable.")
        for name, flag in _GOVERNS_FLAGS.items()
    ),
    click.option("--pinned/--no-pinned", default=None, help="Return it with every recall."),
    click.option("--term", "retrieval_terms", multiple=True, help="A retrieval term. Repeatable."),
    click.option("--source", help="Where it came from."),
    click.option("--expires-at", metavar="TIME", help="ISO 8601, with a zone."),
    click.option("--supersedes", metavar="ID", help="The memory that this one replaces."),
    click.option("--metadata", metavar="JSON", help="An object of your own. It is scanned too."),
    click.option("--fields", metavar="JSON", help="Any fields as one object, such as a refusal's fix."),
)


def field_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given_fields(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that the flags name. A flag wins over the same field in `--fields`."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    fields = _json_object(given.pop("fields"), "--fields") if "fields" in given else {}
    if "metadata" in given:
        given["metadata"] = _json_object(given["metadata"], "--metadata")
    governs = {
        name: [term.strip() for terms in given.pop(name) for term in terms.split(",")]
        for name in _GOVERNS_FLAGS
        if name in given
    }
    return {**fields, **given, **({"governs": governs} if governs else {})}


def as_changes(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields to pass as keywords beside an id, without colliding with the verb's own arguments."""
    for name in ("id", "namespace", "expected_version"):
        if name in fields:
            raise InvalidInput(f"`{name}` cannot be changed")
    return fields


def _json_object(text: str, flag: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{flag}: not valid JSON at character {error.pos + 1}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{flag}: nested too deeply, or holds too long a number") from None
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{flag}: must be a JSON object")
    return parsed


def as_flags(fix: Mapping[str, Any]) -> str:
    """A fix as it would be typed."""
    words = [word for name, flag in _FLAGS.items() if name in fix for word in (flag, fix[name])]
    words.append("--verification-required")
    for name, terms in fix.get("governs", {}).items():
        words += [_GOVERNS_FLAGS[name], ",".join(terms)]
    return shlex.join(words)
