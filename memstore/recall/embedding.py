"""Sentence embeddings from an ONNX model, on the CPU. Needs the `semantic` extra."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.model.errors import ConfigurationError, MissingExtra

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# Stored vectors fit one set of weights, so a new upload under the same name must not change them.
_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}

_TOKENIZER = "tokenizer.json"
_NETWORK = "onnx/model.onnx"
_MAX_TOKENS = 256
_MAX_CHARS = 20 * _MAX_TOKENS  # spares the tokenizer text that would be cut anyway
_TOKENS_PER_BATCH = 2048


class Embedder:
    """A mean-pooled sentence model, by its name on the Hugging Face hub or from a folder.

    A folder holds `tokenizer.json` and `onnx/model.onnx` (or `model.onnx`). A name is downloaded once and
    then read from the cache with no network. One embedder may be shared by threads.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            import huggingface_hub  # noqa: F401
            import onnxruntime
            import tokenizers
        except ImportError:
            raise MissingExtra.named("semantic") from None
        onnxruntime.disable_telemetry_events()
        self.model = os.fspath(model)
        tokenizer, network = _locate(self.model)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = _threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._truncation = tokenizers.Truncation(_MAX_TOKENS)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            self._inputs = [tensor.name for tensor in self._session.get_inputs()]
            self.dimensions: int = self._states([self._token_ids("probe")]).shape[2]
        except Exception as error:  # neither library has a base class for its errors
            raise ConfigurationError(f"{self.model!r} is not a usable ONNX sentence model") from error

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit-length row for each text. Only the first 256 tokens of a text are read."""
        vectors = np.empty((len(texts), self.dimensions), dtype=np.float32)
        ids = [self._token_ids(text) for text in texts]
        # Texts of one length need no padding, so a text's vector does not depend on its batch.
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            by_length[len(tokens)].append(row)
        for length, rows in by_length.items():
            size = _TOKENS_PER_BATCH // length
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                means = self._states([ids[row] for row in batch]).mean(axis=1)
                vectors[batch] = means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12)
        return vectors

    def _token_ids(self, text: str) -> list[int]:
        encodable = text[:_MAX_CHARS].encode(errors="replace").decode()
        return self._tokenizer.encode(encodable, padding=None, truncation=self._truncation).ids

    def _states(self, ids: list[list[int]]) -> NDArray[np.float32]:
        tokens = np.array(ids, dtype=np.int64)
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        states: NDArray[np.float32] = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return states


@lru_cache(maxsize=2)
def shared_embedder(model: str) -> Embedder:
    """Any number of stores need only one copy of a model."""
    return Embedder(model)


def _threads() -> int:
    """On a busy machine threads wait for each other, so the usual way to ask for fewer is honoured."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else min(os.cpu_count() or 1, 4)


def _locate(model: str) -> tuple[Path, Path]:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return _from_hub(model, _TOKENIZER), _from_hub(model, _NETWORK)
    networks = [path for path in (folder / _NETWORK, folder / "model.onnx") if path.is_file()]
    if not networks or not (folder / _TOKENIZER).is_file():
        raise ConfigurationError(f"the model folder {model!r} needs {_TOKENIZER} and {_NETWORK}")
    return folder / _TOKENIZER, networks[0]


def _from_hub(model: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        revision = _REVISIONS.get(model)
        cached = try_to_load_from_cache(model, file, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, file, revision=revision))
    except Exception as error:  # the hub client's, its HTTP library's, or the file system's
        raise ConfigurationError(f"{model!r} is neither a folder nor a model that can be fetched") from error
