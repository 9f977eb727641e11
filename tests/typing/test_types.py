import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import memstore
from memstore import Agent, AsyncAgent, AsyncStore, EditedFields, Gate, GovernsFields, Keyed, NewFields, Store
from memstore.admission.decision import ModeName
from memstore.model import fields
from memstore.store.agent import Recipe
from memstore.store.asynchronous import StoreOptions
from tests.gate.schema_models import Governs, Memory

ROOT = Path(__file__).parents[2]


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_mypy_rejects_a_users_mistakes_and_nothing_else():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "tests/typing/mistakes.py"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_typed_arguments_are_those_of_the_schema_and_the_signatures():
    assert {*NewFields.__annotations__, "text"} == set(Memory.model_fields)
    assert {*EditedFields.__annotations__, "id", "namespace"} == set(Memory.model_fields)
    assert set(GovernsFields.__annotations__) == set(Governs.model_fields)
    assert set(get_args(fields.ActionName)) == set(memstore.Action)
    assert set(get_args(get_args(ModeName)[1])) == set(memstore.Mode)
    assert list(StoreOptions.__annotations__) == list(inspect.signature(Store).parameters)[1:]
    assert list(Recipe.__annotations__) == list(inspect.signature(memstore.guard).parameters)[1:]


def test_every_returned_type_is_exported():
    verbs = [
        verb
        for kind in (Store, Agent, Gate, Keyed)
        for name in public(kind)
        if callable(verb := getattr(kind, name))
    ]
    annotations = [verb.__annotations__["return"] for verb in verbs]
    results = filter(dataclasses.is_dataclass, (getattr(memstore, name) for name in memstore.__all__))
    annotations += [field.type for result in results for field in dataclasses.fields(result)]
    named = {name for annotation in annotations for name in re.findall(r"\b[A-Z][a-z]\w+", str(annotation))}
    standard = {"AbstractContextManager", "Any", "Callable", "Iterator", "Literal", "Mapping", "None", "Self"}
    assert named - standard - {"Sequence"} <= set(memstore.__all__)


def test_the_async_handles_have_every_verb():
    assert public(Store) - public(AsyncStore) == {"viewer"}  # a screen takes `.sync`
    with Store(":memory:") as store:
        agent = store.agent("bot")
        assert public(agent) - public(AsyncAgent(agent)) == {"keyed"}  # adapters take `.sync`
