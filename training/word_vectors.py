"""The classifier's vocabulary, and what pretrained models know about each of its pieces."""

import math
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from memstore.values.normalise import fold

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WIDE_ENGLISH_MODEL = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EUROPEAN = ("es", "de", "fr")
EUROPEAN_PIECES = 28_000
DIMENSIONS = 320
TRANSLATIONS = 5
ANCHORS = 2500

_LATIN = re.compile(r"▁?[a-zß]+")
_HANGUL = re.compile(r"▁?[가-힣]+")
_JAPANESE = re.compile(r"▁?(?:[一-鿿]{1,2}|[ぁ-ヿ一-鿿]*[ぁ-ヿ][ぁ-ヿ一-鿿]*)")


def word_vectors(texts: dict[str, list[str]], cache: Path) -> tuple[list[str], np.ndarray]:
    """Pieces, spelt as `Tokeniser` looks them up, and their vectors. `texts` are by language."""
    european = {language: " ".join(texts[language]) for language in EUROPEAN}
    pieces, vectors = _cached(cache / "word_vectors.npz", lambda: _compute(european))
    words, more = _cached(cache / "whole_words.npz", lambda: _whole_words(texts, pieces, vectors))
    rows = {piece: row for row, piece in enumerate(pieces + words)}
    english = AutoTokenizer.from_pretrained(ENGLISH_MODEL).get_vocab()
    rows |= {word: rows[meaning] for word, meaning in _glossary() if word not in english}
    return list(rows), np.vstack([vectors, more])[list(rows.values())]


def _cached(file: Path, compute: Callable[[], tuple[list[str], np.ndarray]]) -> tuple[list[str], np.ndarray]:
    if not file.exists():
        pieces, vectors = compute()
        np.savez(file, pieces=pieces, vectors=vectors)
    with np.load(file) as saved:
        return saved["pieces"].tolist(), saved["vectors"]


def _whole_words(
    texts: dict[str, list[str]], pieces: list[str], vectors: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Words that recur in the training text and are no single piece, such as "hypertension"."""
    known = {piece: row for row, piece in enumerate(pieces)}
    found: dict[str, torch.Tensor] = {}
    for model, languages in ((ENGLISH_MODEL, ("en",)), (MULTILINGUAL_MODEL, EUROPEAN)):
        counts = Counter(
            word
            for language in languages
            for text in texts[language]
            for word in sorted(set(re.findall(r"\b[a-zß]{3,24}\b", fold(text))))
        )
        words = [
            word for word, count in counts.items() if count > 1 and word not in known and word not in found
        ]
        # Words that have a vector already show how this model's space maps to ours.
        anchors = random.Random(0).sample([word for word in counts if word in known], ANCHORS)
        tokenizer = AutoTokenizer.from_pretrained(model)
        embedded = _embed(model, tokenizer, tokenizer(anchors + words, add_special_tokens=False)["input_ids"])
        given, wanted = embedded[:ANCHORS], torch.from_numpy(vectors[[known[word] for word in anchors]])
        mapping = torch.linalg.solve(given.T @ given + 0.3 * torch.eye(given.shape[1]), given.T @ wanted)
        found.update(zip(words, torch.nn.functional.normalize(embedded[ANCHORS:] @ mapping), strict=True))
    return list(found), torch.stack(list(found.values())).numpy()


def _glossary() -> Iterator[tuple[str, str]]:
    for line in Path(__file__).with_name("glossary.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            meaning, words = line.split(":")
            yield from ((word, meaning) for word in fold(words).split())


def _compute(european: dict[str, str]) -> tuple[list[str], np.ndarray]:
    narrow, wide, multilingual = map(
        AutoTokenizer.from_pretrained, (ENGLISH_MODEL, WIDE_ENGLISH_MODEL, MULTILINGUAL_MODEL)
    )
    english = sorted(piece for piece in narrow.get_vocab() if re.fullmatch(r"(##)?[a-z]+", piece))
    foreign = _foreign_pieces(multilingual.get_vocab(), european)
    foreign = {piece: foreign[piece] for piece in sorted(foreign.keys() - set(english))}

    alone = _embed(ENGLISH_MODEL, narrow, [[id_] for id_ in narrow.convert_tokens_to_ids(english)])
    inputs = AutoModel.from_pretrained(WIDE_ENGLISH_MODEL).get_input_embeddings().weight.detach()
    meaning = torch.hstack([alone, _standard(inputs[wide.convert_tokens_to_ids(english)])])
    spelt = multilingual([piece.lstrip("#") for piece in english], add_special_tokens=False)["input_ids"]
    shared = _embed(MULTILINGUAL_MODEL, multilingual, spelt + [[id_] for id_ in foreign.values()])

    # A foreign piece takes the English meaning of its closest translations, and so what they are taught.
    translated = []
    for batch in shared[len(english) :].split(2048):
        closeness, nearest = (batch @ shared[: len(english)].T).topk(TRANSLATIONS)
        translated.append(((closeness * 20).softmax(1)[..., None] * meaning[nearest]).sum(1))
    joined = torch.hstack([torch.vstack([meaning, *translated]), shared])
    _, axes = torch.linalg.eigh(joined.T @ joined)
    return [*english, *foreign], _standard(joined @ axes[:, -DIMENSIONS:]).numpy()


def _foreign_pieces(vocabulary: dict[str, int], european: dict[str, str]) -> dict[str, int]:
    """The multilingual model's pieces for our languages. Of two spellings, the commoner is kept."""
    latin: dict[str, int] = {}
    asian: dict[str, int] = {}
    for written, id_ in sorted(vocabulary.items(), key=lambda item: item[1]):
        piece = fold(written)
        if _JAPANESE.fullmatch(piece):
            asian.setdefault(piece.lstrip("▁"), id_)
        elif _HANGUL.fullmatch(piece) or (_LATIN.fullmatch(piece) and max(written.lstrip("▁")) <= "œ"):
            name = piece[1:] if piece[0] == "▁" else "##" + piece
            (latin if _LATIN.fullmatch(piece) else asian).setdefault(name, id_)

    # Its Latin pieces serve sixty languages. Ours are those whose letter triples are common in our text.
    anywhere = _triples(latin)
    languages = [_triples(set(re.findall(r"[a-zß]+", fold(text)))) for text in european.values()]
    totals = [counts.total() / anywhere.total() for counts in languages]

    def likeness(piece: str) -> float:
        triples = _triples([piece])
        return max(
            sum(math.log((counts[each] + 0.1) / total / anywhere[each]) for each in triples)
            for counts, total in zip(languages, totals, strict=True)
        )

    return {piece: latin[piece] for piece in sorted(latin, key=likeness)[-EUROPEAN_PIECES:]} | asian


def _triples(pieces: Iterable[str]) -> Counter[str]:
    words = (piece[2:] if piece[0] == "#" else "^" + piece for piece in pieces)
    return Counter(word[start : start + 3] for word in words for start in range(len(word) - 2))


@torch.inference_mode()
def _embed(model: str, tokenizer, pieces: list[list[int]]) -> torch.Tensor:
    """Each piece as a sentence of its own."""
    network = AutoModel.from_pretrained(model).eval()
    vectors = torch.zeros(len(pieces), network.config.hidden_size)
    lengths = torch.tensor(list(map(len, pieces)))
    for length in lengths.unique():
        for rows in (lengths == length).nonzero()[:, 0].split(256):
            ids = [[tokenizer.cls_token_id, *pieces[row], tokenizer.sep_token_id] for row in rows]
            with torch.autocast("cpu", torch.bfloat16):
                vectors[rows] = network(input_ids=torch.tensor(ids)).last_hidden_state.float().mean(dim=1)
    return _standard(vectors)


def _standard(vectors: torch.Tensor) -> torch.Tensor:
    unit = torch.nn.functional.normalize(vectors)
    return torch.nn.functional.normalize(unit - unit.mean(dim=0))
