import os
import sys

import numpy as np
import pytest

from memstore import Store
from memstore.model.errors import DetectorUnavailable, MemstoreError
from memstore.recall.embedding import _REVISIONS, DEFAULT_MODEL, Embedder, shared_embedder


@pytest.fixture(scope="module")
def embedder():
    try:
        return shared_embedder(DEFAULT_MODEL)
    except MemstoreError as error:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def test_embeddings_are_unit_vectors_that_follow_meaning(embedder):
    vectors = embedder.embed(
        ["a dog barks", "the puppy is barking", "tax law", "", "\ud800" + "long " * 9000]
    )
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def test_a_folder_gives_the_same_model_as_its_name(embedder):
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json", revision=_REVISIONS[DEFAULT_MODEL])
    folder = os.path.dirname(cached)  # noqa: PTH120
    assert np.allclose(Embedder(folder).embed(["a dog"]), embedder.embed(["a dog"]))


def test_a_missing_or_damaged_model_is_an_error_and_makes_no_store(tmp_path):
    with pytest.raises(DetectorUnavailable):
        Store(tmp_path / "m.db", semantic=str(tmp_path))
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("damaged")
    with pytest.raises(DetectorUnavailable):
        Store(tmp_path / "m.db", semantic=str(tmp_path))
    assert not (tmp_path / "m.db").exists()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(DetectorUnavailable, match="`semantic` extra"):
        Store(tmp_path / "m.db", semantic=str(tmp_path))
