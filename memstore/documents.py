"""Read a YAML or JSON file that configures the store. An error names the line and never quotes it."""

import json
from pathlib import Path
from typing import Any

import yaml

from memstore.files import read_text
from memstore.model.errors import InvalidInput

MAX_DOCUMENT_BYTES = 1024 * 1024


class _RepeatedKey(Exception):
    """Both formats keep the last of two equal keys, which would drop half of a restriction in silence."""


class _UniqueKeyLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _RepeatedKey(f":{key.start_mark.line + 1}")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise _RepeatedKey("")
    return mapping


def read_document(file: Path) -> Any:
    """The file's one document, as plain JSON data."""
    text = read_text(file, MAX_DOCUMENT_BYTES)
    is_json = file.suffix.lower() == ".json"
    try:
        document = (
            json.loads(text, object_pairs_hook=_unique_keys) if is_json else yaml.load(text, _UniqueKeyLoader)
        )
    except _RepeatedKey as line:
        problem = f"{line}: a key is repeated"
    except json.JSONDecodeError as error:
        problem = f":{error.lineno}: not valid JSON: {error.msg}"
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f":{number}: not valid YAML, or more than one document"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, RecursionError):
        # PyYAML lets the errors of its scalar constructors through.
        problem = f": not valid {'JSON' if is_json else 'YAML'}"
    else:
        return as_json(document, str(file))
    raise InvalidInput(f"{file}{problem}")


def as_json(document: Any, place: str) -> Any:
    """A copy in plain JSON data. A few lines of YAML aliases can stand for gigabytes, so it stops early."""
    chunks, size = [], 0
    try:
        for chunk in json.JSONEncoder(default=str, allow_nan=False).iterencode(document):
            size += len(chunk)
            if size > MAX_DOCUMENT_BYTES:
                break
            chunks.append(chunk)
        else:
            return json.loads("".join(chunks))
    except (TypeError, ValueError, RecursionError):
        pass
    raise InvalidInput(
        f"{place}: it is not plain JSON data, or is larger than 1 MiB with its aliases expanded"
    )
