"""The file that gives each reviewer a token. No error quotes a token."""

from collections.abc import Mapping
from pathlib import Path

from memstore.access_tokens import AccessTokens
from memstore.documents import read_document
from memstore.errors import ConfigurationError, MemstoreError
from memstore.namespaces import check_name


def tokens_of(reviewers: object) -> AccessTokens:
    if not isinstance(reviewers, Mapping) or not reviewers:
        raise ConfigurationError("the reviewers must be one or more of `name: token`")
    for number, (name, token) in enumerate(reviewers.items(), start=1):
        check_name(name, f"the name of reviewer {number}")
        if not isinstance(token, str):
            raise ConfigurationError(
                f"the token of reviewer {number} is missing or no string; put it in quotes"
            )
    # By number, since a line that is written the wrong way round has the token for its name.
    return AccessTokens((f"reviewer {number}", token) for number, token in enumerate(reviewers.values(), 1))


def read_reviewers(file: Path) -> dict[str, str]:
    """From a YAML or JSON object of names and tokens."""
    reviewers: dict[str, str] = read_document(file)
    try:
        tokens_of(reviewers)
    except MemstoreError as error:
        raise ConfigurationError(f"{file}: {error}") from None
    return reviewers
