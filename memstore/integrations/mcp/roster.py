"""The agents of an HTTP server and their tokens. A token is never taken from a command line."""

import os
from pathlib import Path

from memstore.admission.schema import explain
from memstore.documents import read_document
from memstore.errors import ConfigurationError, MemstoreError
from memstore.store.agent import Agent
from memstore.store.host import Store
from memstore.textfiles import read_text

TOKEN_VARIABLE = "MEMSTORE_MCP_TOKEN"

_STRING = {"type": "string"}
_ENTRY = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "token_file", "namespace", "mode"), _STRING),
        "clearance": {"type": "array", "items": _STRING},
    },
    "required": ["name", "token_file"],
    "additionalProperties": False,
}


def read_token(file: Path | None) -> str:
    """From a file, or else from the environment."""
    if file is None:
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise ConfigurationError(f"HTTP needs a bearer token: set {TOKEN_VARIABLE}, or give --token-file")
        return token
    if not os.path.exists(file):  # noqa: PTH110  # Path.exists raises for a name that is too long
        # The name is left out, since it may be the token itself.
        raise ConfigurationError("the token file does not exist; give its path, and not the token")
    return read_text(file, 4096).strip()


def read_roster(store: Store, file: Path) -> dict[str, Agent]:
    """By token, from a YAML or JSON list. A token file is relative to the list."""
    entries = read_document(file)
    if not isinstance(entries, list) or not entries:
        raise ConfigurationError(f"{file}: it must be a list of agents, each with `name` and `token_file`")
    agents = {}
    for number, entry in enumerate(entries, start=1):
        try:
            if problem := explain(_ENTRY, entry):
                raise ConfigurationError(problem)
            token = read_token(file.parent / Path(entry.pop("token_file")).expanduser())
            if token in agents:
                raise ConfigurationError("an earlier agent has the same token")
            agents[token] = store.agent(**entry)
        except MemstoreError as error:
            raise ConfigurationError(f"{file}: agent {number}: {error}") from None
    return agents
