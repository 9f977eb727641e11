"""What pretrained models know about single words, which the core classifier inherits as plain numbers.

    pip install . torch transformers
    python -m training.word_vectors

This downloads three public models and caches a vector for each piece of their vocabularies. Give it an
environment of its own: transformers needs an older `tokenizers` than the `semantic` extra does.
"""

import os
import re
import tempfile
from pathlib import Path

import numpy as np

from memstore.detect.normalise import fold

ENGLISH_MODELS = ("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2")
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CACHE = Path(tempfile.gettempdir(), "memstore-word-vectors")
DIMENSIONS = 384
CLOSE_IN_MEANING = 0.6

_ENGLISH_PIECE = r"(##)?[a-z]+"
_FOREIGN_PIECE = r"▁?([A-Za-zÀ-ÿ]+|[가-힣ぁ-ヿ一-鿿]+)"


def english_vectors() -> tuple[list[str], np.ndarray]:
    """The words and word pieces that the English models share, and a unit vector for each."""
    spaces = [dict(zip(*_piece_vectors(model), strict=True)) for model in ENGLISH_MODELS]
    words = [word for word in spaces[0] if all(word in space for space in spaces)]
    joined = np.hstack([[space[word] for word in words] for space in spaces])
    _, axes = np.linalg.eigh(joined.T @ joined)
    return words, unit(joined @ axes[:, -DIMENSIONS:])


def translations(english: set[str]) -> dict[str, str]:
    """For words and pieces of other languages, the English word that is closest in meaning."""
    pieces, vectors = _piece_vectors(MULTILINGUAL_MODEL)
    targets = [
        row for row, piece in enumerate(pieces) if piece[0] == "▁" and len(piece) > 3 and piece[1:] in english
    ]
    best: dict[str, tuple[float, str]] = {}
    for start in range(0, len(pieces), 4096):
        similarities = vectors[start : start + 4096] @ vectors[targets].T
        for piece, row in zip(pieces[start : start + 4096], similarities, strict=True):
            word = fold(piece.lstrip("▁"))
            if word not in english and (len(word) > 3 or not word.isascii()):
                best[word] = max(
                    best.get(word, (0.0, "")), (float(row.max()), pieces[targets[row.argmax()]][1:])
                )
    return {word: target for word, (similarity, target) in best.items() if similarity > CLOSE_IN_MEANING}


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _file(model: str) -> Path:
    return CACHE / f"{model.split('/')[-1]}.npz"


def _piece_vectors(model: str) -> tuple[list[str], np.ndarray]:
    if not _file(model).exists():
        raise SystemExit("run `python -m training.word_vectors` first")
    with np.load(_file(model)) as saved:
        vectors = unit(saved["vec"])
        return saved["words"].tolist(), unit(vectors - vectors.mean(axis=0))


def _embed_pieces(model: str, wanted: str) -> tuple[list[str], np.ndarray]:
    """Embed each piece of the model's vocabulary as a sentence of its own."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModel.from_pretrained(model, dtype=torch.bfloat16).eval()
    pieces = sorted(
        (id_, piece) for piece, id_ in tokenizer.get_vocab().items() if re.fullmatch(wanted, piece)
    )
    ids = torch.tensor([[tokenizer.cls_token_id, id_, tokenizer.sep_token_id] for id_, _ in pieces])
    with torch.inference_mode():
        vectors = [network(input_ids=batch).last_hidden_state.float().mean(dim=1) for batch in ids.split(512)]
    return [piece for _, piece in pieces], torch.cat(vectors).numpy()


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    CACHE.mkdir(exist_ok=True)
    for model, wanted in (
        dict.fromkeys(ENGLISH_MODELS, _ENGLISH_PIECE) | {MULTILINGUAL_MODEL: _FOREIGN_PIECE}
    ).items():
        if not _file(model).exists():
            pieces, vectors = _embed_pieces(model, wanted)
            np.savez(_file(model), words=pieces, vec=vectors)


if __name__ == "__main__":
    main()
