"""The second stage in PyTorch: the first layers of a pretrained MiniLM, under a new head."""

import re

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from memstore.detect.classifier import HEADS, LABELS
from memstore.detect.tokens import MOST_TOKENS, WordPieces
from training.word_vectors import ENGLISH_MODEL

LAYERS = 3
WORD_LEVELS, LEVELS = 15, 127  # a shipped matrix holds whole numbers up to these
_KEPT_PIECE = re.compile(r"\[(?:CLS|SEP|MASK|UNK)\]|(?:##)?[a-z0-9]+|[!-~£€¥°]")


class Layer(nn.Module):
    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        parts = bert.attention.self.query, bert.attention.self.key, bert.attention.self.value
        self.ask = nn.Linear(parts[0].in_features, 3 * parts[0].out_features)
        self.ask.weight.data = torch.cat([part.weight.data for part in parts])
        self.ask.bias.data = torch.cat([part.bias.data for part in parts])
        self.merge, self.widen = bert.attention.output.dense, bert.intermediate.dense
        self.narrow = bert.output.dense
        self.norms = nn.ModuleList([bert.attention.output.LayerNorm, bert.output.LayerNorm])

    def forward(self, states: torch.Tensor, padded: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        """`states` has a row for each token. Only attention needs them `padded` into sentences."""
        asked = functional.embedding(padded, self.ask(states)).unflatten(2, (3, HEADS, -1))
        queries, keys, values = asked.permute(2, 0, 3, 1, 4).float()
        with torch.autocast("cpu", enabled=False):  # PyTorch's own attention is slower for short sentences
            scores = queries @ keys.mT * keys.shape[3] ** -0.5 + real[:, None, None].float().log()
            attended = scores.softmax(3) @ values
        states = self.norms[0](states + self.merge(_rounded(attended.transpose(1, 2)[real].flatten(1))))
        return self.norms[1](states + self.narrow(functional.gelu(self.widen(states))))


class MiniLM(nn.Module):
    def __init__(self, layers: int = LAYERS) -> None:
        super().__init__()
        bert = AutoModel.from_pretrained(ENGLISH_MODEL)
        vocabulary = AutoTokenizer.from_pretrained(ENGLISH_MODEL).get_vocab()
        self.pieces = sorted(filter(_KEPT_PIECE.fullmatch, vocabulary))
        self.tokenise = WordPieces(self.pieces)
        given = bert.embeddings
        # These are not trained, so they are rounded first, and the layers learn to live with that.
        words = given.word_embeddings.weight.data[[vocabulary[piece] for piece in self.pieces]]
        self.words, self.words_scale = _quantised(words, WORD_LEVELS)
        self.places = (given.position_embeddings.weight + given.token_type_embeddings.weight[0]).detach()
        self.norm = given.LayerNorm
        self.layers = nn.ModuleList(map(Layer, bert.encoder.layer[:layers]))
        self.head = nn.Linear(words.shape[1], len(LABELS))
        nn.init.constant_(self.head.bias, -3)

    def forward(self, sentences: list[str]) -> torch.Tensor:
        tokens = list(map(self.tokenise, sentences))
        lengths = torch.tensor(list(map(len, tokens)))
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        padded = real.flatten().cumsum(0).view_as(real) - 1
        rows = torch.tensor([row for each in tokens for row in each])
        words = self.words[rows] * self.words_scale[rows, None]
        states = self.norm(_rounded(words + self.places[real.nonzero()[:, 1]]))
        for layer in self.layers:
            states = layer(states, padded, real)
        means = functional.embedding_bag(torch.arange(len(rows)), states, padded[:, 0], mode="mean")
        with torch.autocast("cpu", enabled=False):
            return self.head(means)

    @torch.no_grad()
    def shipped(self) -> dict[str, np.ndarray]:
        """The arrays that `Transformer` reads."""
        norms = [self.norm, *(norm for layer in self.layers for norm in layer.norms)]
        arrays = {
            "words": self.words,
            "words_scale": self.words_scale,
            "places": self.places[:MOST_TOKENS].half(),
            "norm": torch.stack([norm.weight for norm in norms]),
            "norm_bias": torch.stack([norm.bias for norm in norms]),
            "head": self.head.weight.T,
            "head_bias": self.head.bias,
        }
        for name in ("ask", "merge", "widen", "narrow"):
            linears = [getattr(layer, name) for layer in self.layers]
            matrices, scales = _quantised(torch.stack([linear.weight for linear in linears]), LEVELS)
            biases = torch.stack([linear.bias for linear in linears])
            arrays |= {name: matrices.transpose(1, 2), f"{name}_scale": scales, f"{name}_bias": biases}
        pieces = np.frombuffer("\n".join(self.pieces).encode(), dtype=np.uint8)
        return {"pieces": pieces} | {name: array.detach().numpy().copy() for name, array in arrays.items()}


def _rounded(rows: torch.Tensor) -> torch.Tensor:
    """With blank rows added. PyTorch compiles a product for each shape, so fewer shapes are quicker."""
    return functional.pad(rows, (0, 0, 0, -len(rows) % 64))


def _quantised(matrix: torch.Tensor, levels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Whole numbers, and what to multiply each row of them by."""
    scale = matrix.abs().amax(-1) / levels
    return (matrix / scale[..., None]).round().to(torch.int8), scale
