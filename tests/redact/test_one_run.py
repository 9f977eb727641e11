"""One run of `redact` is enough, and each ref that it leaves resolves."""

import json
import time
from datetime import timedelta

import pytest

from tests.audit.support import memstore
from tests.redact.test_redact import redact, values_in, write  # noqa: F401
from tests.samples import PASSWORD, VPN_NOTE

DAY = 86_400


@pytest.mark.parametrize("days", [29, 31])
def test_a_ref_resolves_whatever_the_age_of_the_stores_copy(redact, write, store, monkeypatch, days):  # noqa: F811
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    redact(write(VPN_NOTE))
    store.set_retention("default", timedelta(days=30))
    now[0] += days * DAY
    assert "erases each value after 30d" in redact(path := write(VPN_NOTE))
    now[0] += 2 * DAY
    assert values_in(store, path) == [PASSWORD]


def test_a_value_that_shows_only_once_another_has_moved(redact, write, store):  # noqa: F811
    memory = {"text": {"text": {"pin": {"metadata": None}}, "metadata": {"pin": 4921}}, "metadata": 4921}
    output = redact(path := write(json.dumps([memory]), "memory.json"))
    assert values_in(store, path) == ["4921", "4921"] and output.count("[credential withheld]") == 2
    assert "Nothing to move" in redact(path)


@pytest.mark.parametrize("inner", [{"password": 'Tq7"vXm\\2z9'}, {"pin": 4921}])
def test_json_inside_a_key(redact, write, store, inner):  # noqa: F811
    path = write(json.dumps([{"text": "A login.", "metadata": {json.dumps(inner): "seen"}}]), "memory.json")
    redact(path)
    [key] = json.loads(path.read_text())[0]["metadata"]
    assert {name: store.resolve(ref) for name, ref in json.loads(key).items()} == {
        name: str(value) for name, value in inner.items()
    }


@pytest.mark.parametrize("name", ["MEMORY.md", "memory.json"])
def test_a_second_credential_beside_the_first_is_moved_and_never_shown(redact, write, store, name):  # noqa: F811
    note = f"The VPN password is {PASSWORD}. The other office has qX7vk2Lm9p and a nice view."
    path = write(json.dumps([{"text": note}]) if name.endswith("json") else f"- {note}\n", name)
    audited = memstore("admit", "--dry-run", "--excerpts", str(path)).output
    assert "[credential withheld]" in " ".join(audited.split()) and "qX7vk2Lm9p" not in audited + redact(path)
    assert values_in(store, path) == [PASSWORD, "qX7vk2Lm9p"]
    assert "Nothing to move" in redact(path)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("MEMORY.md", "# NOTE\n\n- Tea\n"),
        ("memory.jsonl", '{"text": "Tea"}\n{"remark": "NOTE", "run": "zT4pq8Wn3c"}\n'),
    ],
    ids=["a heading", "a record with no text"],
)
def test_so_is_one_in_text_that_is_no_memory(redact, write, store, name, form):  # noqa: F811
    note = f"The VPN password is {PASSWORD}. The other office has qX7vk2Lm9p and a nice view."
    assert "qX7vk2Lm9p" not in redact(path := write(form.replace("NOTE", note), name))
    assert values_in(store, path) == [PASSWORD, "qX7vk2Lm9p"]


def test_the_preview_does_not_show_a_value_that_is_found_later(redact, write, store):  # noqa: F811
    metadata = {"pin": {f"metadatff1a {PASSWORD} cafa": 4921}, "\ufeff": {"pin": {"metadata": 4921}}}
    path = write(
        json.dumps([{"text": {"text": "Door.", "metadata": {"pin": 4921}}, "metadata": metadata}]),
        "memory.json",
    )
    output = redact(path)
    assert PASSWORD in values_in(store, path)
    assert PASSWORD not in output + repr([memory.text for memory in store.list()])
