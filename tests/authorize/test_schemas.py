import json

import jsonschema
import pytest

from memstore import Grant, RoleProfile
from memstore.files import data_folder
from tests.authorize.examples import grant


@pytest.mark.parametrize(
    ("name", "model", "example"),
    [
        ("grant", Grant, grant(max_total=12.5, currency="EUR", max_uses=2)),
        ("role_profile", RoleProfile, RoleProfile(id="reader", action_types=["read"])),
    ],
)
def test_the_published_schema_is_the_models(name, model, example):
    schema = json.loads((data_folder("schemas") / f"{name}.schema.json").read_text())
    assert schema == {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    jsonschema.validate(example.to_dict(), schema)
