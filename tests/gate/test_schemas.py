import json
from dataclasses import MISSING, fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from memstore import StoredMemory
from memstore.admission.parsing import DEFAULTS, compile_schema, explain, load_schema
from tests.gate.schema_models import Memory, Rule

SCHEMA = load_schema("memory")
is_memory = compile_schema(SCHEMA)


@pytest.mark.parametrize(("name", "model"), [("memory", Memory), ("rule", Rule)])
def test_each_schema_file_equals_its_model(name, model):
    Draft202012Validator.check_schema(load_schema(name))
    assert load_schema(name) == {
        "$schema": Draft202012Validator.META_SCHEMA["$id"],
        **model.model_json_schema(),
    }


def test_a_stored_memory_has_every_field_with_the_same_default():
    defaults = {
        spec.name: spec.default_factory() if spec.default_factory is not MISSING else spec.default
        for spec in fields(StoredMemory)
    }
    assert {**DEFAULTS, "text": MISSING}.items() <= defaults.items()


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 3),
    st.just(0.5),
    st.text(max_size=3),
    st.sampled_from(["high", "active", "block", "read", "😀" * 64, "😀" * 65]),
)
values = st.one_of(
    scalars,
    st.lists(scalars, max_size=2),
    st.dictionaries(
        st.sampled_from(["any_terms", "action_types", "other"]), st.lists(scalars, max_size=2) | scalars
    ),
)
candidates = st.dictionaries(st.sampled_from([*SCHEMA["properties"], "other"]), values, max_size=2).map(
    lambda given: {"text": "x", **given}
)


@settings(max_examples=600)
@given(candidates)
def test_the_quick_validator_the_explainer_and_the_model_agree(candidate):
    try:
        modelled = bool(Memory.model_validate_json(json.dumps(candidate), strict=True))
    except ValidationError:
        modelled = False
    assert is_memory(candidate) == (explain(SCHEMA, candidate) is None) == modelled
