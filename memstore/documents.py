"""Read a YAML or JSON file that configures the store. An error names the line and never quotes it."""

import io
import json
from contextlib import suppress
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
                    raise _RepeatedKey(key.start_mark.line + 1)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return mapping


def read_document(file: Path) -> Any:
    """The file's one document, as plain JSON data. It is read as YAML unless its name ends in `.json`."""
    if file.suffix.lower() == ".json":
        return read_json(file)
    text = read_text(file, MAX_DOCUMENT_BYTES)
    try:
        document = yaml.load(text, _UniqueKeyLoader)
    except _RepeatedKey as line:
        problem = f":{line}: a key is repeated"
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f":{number}: not valid YAML, or more than one document"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, RecursionError):
        problem = ": not valid YAML"  # PyYAML lets the errors of its scalar constructors through
    else:
        return as_json(document, str(file))
    raise InvalidInput(f"{file}{problem}")


def read_json(file: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> Any:
    return parse_json(read_text(file, max_bytes), str(file))


def parse_json(text: str, place: str) -> Any:
    """Stricter than `json.loads`: no repeated key, no NaN, and no text that UTF-8 cannot hold."""
    try:
        document = json.loads(text, object_pairs_hook=_unique_keys)
        json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
        return document
    except _RepeatedKey:
        problem = ": a key is repeated"
    except json.JSONDecodeError as error:
        problem = f":{error.lineno}: not valid JSON: {error.msg} (column {error.colno})"
    except UnicodeEncodeError:
        problem = ": not valid JSON: a string holds half of a surrogate pair"
    except RecursionError:
        problem = ": not valid JSON: it is nested too deeply"
    except ValueError:
        problem = ": not valid JSON: a number is too large, or is NaN"
    raise InvalidInput(f"{place}{problem}")  # out here, since the errors above hold the whole text


def as_json(document: Any, place: str) -> Any:
    """A copy in plain JSON data. A few lines of YAML aliases can stand for gigabytes, so it stops early."""
    text = io.StringIO()
    with suppress(TypeError, ValueError, RecursionError):
        for chunk in json.JSONEncoder(default=str, allow_nan=False).iterencode(document):
            text.write(chunk)
            if text.tell() > MAX_DOCUMENT_BYTES:
                break
        else:
            return json.loads(text.getvalue())
    raise InvalidInput(f"{place}: it is not plain JSON data, or is larger than 1 MiB with aliases expanded")
