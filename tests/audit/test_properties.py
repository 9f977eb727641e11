"""Whatever the bytes, a reader reports and never raises; whatever the shape, it loses no string."""

import csv
import io
import json
import pickle
from contextlib import suppress
from pathlib import PurePath

import msgpack
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from memstore.audit.translation import BrokenRecord, Translation
from memstore.audit.vocabulary import Vocabulary
from memstore.model.namespaces import check_namespace
from memstore.sources import decoding, files
from memstore.sources.entries import Passage, ReadOptions, SourceRecord
from memstore.sources.fields import GOVERNING_KEYS, IDENTITY_KEYS, LIST_KEYS, TEXT_KEYS, as_text, namespace_of
from tests.audit.support import STORES

CANARY = "zq canary 77"
KEYS = sorted({*TEXT_KEYS, *LIST_KEYS, *GOVERNING_KEYS, *IDENTITY_KEYS, "metadata", "key", "role", "other"})
TOOL_KEYS = ["agents", "blocks", "core_memory", "entityType", "relationType", "name", "secrets", "block_ids"]
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)


def trees(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=10,
    )


def entries(data, name="a", format=None):
    return list(files.read(io.BytesIO(data), files.File(PurePath(name)), ReadOptions(format)))


def shown_to_the_gate(data, name="a", format=None):
    vocabulary, seen = Vocabulary(()), []
    for entry in entries(data, name, format):
        if isinstance(entry, Passage):
            seen.append(entry.text)
        elif isinstance(entry, SourceRecord):
            try:
                seen.append(as_text(Translation(entry, vocabulary).memory))
            except BrokenRecord:
                seen.append(as_text(entry.fields))
    return "\n".join(seen)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return [build(tmp_path_factory.mktemp("sample") / "a").read_bytes() for build in STORES.values()]


@settings(max_examples=300)
@given(data=st.data(), format=st.none() | st.sampled_from(["json", "jsonl", "yaml", "csv", "markdown"]))
def test_a_damaged_store_never_raises(samples, data, format):
    sample = bytearray(samples[data.draw(st.integers(0, len(samples) - 1))])
    used = [position for position, byte in enumerate(sample) if byte]
    for index, byte in data.draw(
        st.lists(st.tuples(st.integers(0, len(used) - 1), st.integers(0, 255)), max_size=6)
    ):
        sample[used[index]] = byte
    shown_to_the_gate(bytes(sample[: data.draw(st.none() | st.integers(0, len(sample)))]), format=format)


@settings(max_examples=300)
@given(
    document=trees(scalars | st.just(CANARY), st.sampled_from(KEYS + TOOL_KEYS)),
    form=st.sampled_from(["json", "indented", "yaml"]),
)
def test_every_string_of_a_document_reaches_the_gate(document, form):
    text = (
        yaml.safe_dump(document)
        if form == "yaml"
        else json.dumps(document, indent=1 if form == "indented" else None)
    )
    shown = shown_to_the_gate(text.encode(), format="yaml" if form == "yaml" else "json")
    assert (CANARY in shown) == (CANARY in as_text(document))


PIECES = [
    "",
    "---",
    "===",
    "# ",
    "- ",
    "1. ",
    "```",
    "~~~",
    "  ",
    "> ",
    "a: ",
    "@",
    "[a](b)",
    "-----BEGIN X-----",
    '"',
    ",",
]


@settings(max_examples=300)
@given(
    lines=st.lists(st.lists(st.sampled_from([*PIECES, "text", CANARY]), max_size=3).map("".join), max_size=8),
    format=st.sampled_from(["markdown", "csv", "json", "jsonl"]),
)
def test_every_line_of_a_text_reaches_the_gate(lines, format):
    text = "\n".join(lines)
    assert (CANARY in shown_to_the_gate(text.encode(), format=format)) == (CANARY in text)


@given(
    texts=st.lists(st.text('ab ,;"\n\té').map(str.strip).filter(bool), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(texts, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [entry.fields["text"] for entry in entries(out.getvalue().encode(), "a.csv")] == texts


@given(value=trees(scalars, st.text("abc", min_size=1)), protocol=st.integers(2, pickle.HIGHEST_PROTOCOL))
def test_plain_data_is_rebuilt_as_pickle_would(value, protocol):
    assert decoding.from_pickle(pickle.dumps([value, value], protocol)) == [value, value]


@given(
    value=trees(st.none() | st.integers(-(2**63), 2**63) | st.text(max_size=300), st.text("abc", min_size=1))
)
def test_messagepack_is_read_as_its_library_writes_it(value):
    assert decoding.from_msgpack(pytest.importorskip("ormsgpack").packb(value)) == value


def test_messagepack_hides_no_text_in_a_repeated_key_an_extension_or_bytes():
    packed = msgpack.Packer().pack_map_pairs(
        [("a", "one"), ("a", b"two"), (3, msgpack.ExtType(5, msgpack.packb(["three"])))]
    )
    assert decoding.from_msgpack(packed) == {"a": "two", "a (1)": "one", "3": ["three"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_json_lines_are_read_a_piece_at_a_time(encoding):
    stream = io.BytesIO(('{"text": "Likes tea."}\n' * 100_000).encode(encoding))
    first = next(files.read(stream, files.File(PurePath("a.jsonl")), ReadOptions()))
    assert (first.fields, stream.tell() < 200_000) == ({"text": "Likes tea."}, True)


@settings(max_examples=300)
@given(data=st.binary(max_size=40))
def test_the_inert_readers_raise_only_value_error(data):
    for read in (decoding.from_pickle, decoding.from_msgpack):
        with suppress(ValueError):
            read(data)


def test_circular_and_multiplying_pickles_are_refused():
    circular, multiplying = [], ["x"]
    circular.append(circular)
    for _ in range(50):
        multiplying = [multiplying, multiplying]
    for value in (circular, multiplying):
        with pytest.raises(ValueError, match="not a readable pickle"):
            decoding.from_pickle(pickle.dumps(value))


@given(
    st.lists(
        st.lists(st.text("a/%2F._ \n", min_size=1, max_size=3), min_size=1, max_size=2).map(tuple),
        unique=True,
    )
)
def test_different_owners_never_share_a_namespace(owners):
    assert len({check_namespace(namespace_of(owner)) for owner in owners}) == len(owners)
