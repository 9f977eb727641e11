"""The first stage in PyTorch. A token's vector is made from its pretrained one, so rare words count too."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from memstore.detect.classifier import LABELS
from memstore.detect.tokens import SHAPES, Tokeniser
from training.examples import Row

PROJECTION, WIDTH, FILTERS, HIDDEN = 192, 64, 192, 128
LEVELS = 31  # a shipped vector holds whole numbers from -31 to 31
TOKEN_NOISE, DROPOUT = 0.3, 0.1


class Network(nn.Module):
    def __init__(self, pieces: list[str], pretrained: np.ndarray) -> None:
        super().__init__()
        self.pieces, self.tokenise = pieces, Tokeniser(pieces)
        self.pretrained = torch.from_numpy(pretrained) * pretrained.shape[1] ** 0.5 / 2
        self.english = np.zeros(len(SHAPES) + len(pieces), np.int8)
        self.shapes = nn.Parameter(torch.randn(len(SHAPES), WIDTH) * 0.3)
        self.project = nn.Sequential(
            nn.Linear(pretrained.shape[1], PROJECTION), nn.GELU(), nn.Linear(PROJECTION, WIDTH)
        )
        self.convolution = nn.Linear(3 * WIDTH, FILTERS)
        self.hidden = nn.Linear(FILTERS + WIDTH, HIDDEN)
        self.output = nn.Linear(HIDDEN, len(LABELS))
        nn.init.constant_(self.output.bias, -3)

    def vectors(self, rows: torch.Tensor) -> torch.Tensor:
        """Of rows in rising order."""
        shapes = rows < len(SHAPES)
        pretrained = self.pretrained[rows[~shapes] - len(SHAPES)]
        if self.training:
            pretrained = pretrained + TOKEN_NOISE * 12**0.5 * (torch.rand_like(pretrained) - 0.5)
        return torch.cat([self.shapes[rows[shapes]], self.project(pretrained)]).tanh()

    def forward(self, texts: list[str]) -> torch.Tensor:
        sentences = list(map(self.tokenise, texts))
        lengths = torch.tensor([len(sentence) for sentence in sentences])
        joined = torch.from_numpy(np.array([0, *(row for sentence in sentences for row in (*sentence, 0))]))
        rows, places = joined.unique(return_inverse=True)
        table = self.vectors(rows)
        middles = joined.nonzero()
        windows = functional.embedding(places[middles + torch.tensor([-1, 0, 1])], table).flatten(1)
        offsets = lengths.cumsum(0) - lengths
        features = self.convolution(windows)
        strongest = functional.embedding_bag(torch.arange(len(features)), features, offsets, mode="max")
        mean = functional.embedding_bag(places[middles[:, 0]], table, offsets, mode="mean")
        pooled = functional.dropout(torch.cat([strongest.relu(), mean], 1), DROPOUT, self.training)
        return self.output(self.hidden(pooled).relu())

    def learn_english(self, rows: list[Row]) -> None:
        """For each piece, the log-odds that a text with it is English: naive Bayes."""
        counts = np.zeros((2, len(self.english)))
        for row in rows:
            if row.public or "/lang_" in row.source:
                counts[int(row.language == "en"), list({*self.tokenise(" ".join(row.sentences))})] += 1
        other, english = np.log(counts / counts.sum(axis=1, keepdims=True) + 2e-6)
        self.english[len(SHAPES) :] = (4 * (english - other)[len(SHAPES) :]).round()

    def is_english(self, sentence: str) -> bool:
        return self.english[self.tokenise(sentence)].sum() > 0

    @torch.no_grad()
    def shipped(self) -> dict[str, np.ndarray]:
        """The arrays that `Classifier` reads."""
        self.eval()
        vectors = self.vectors(torch.arange(len(SHAPES) + len(self.pretrained)))
        arrays = {"vectors": (vectors * LEVELS).round().to(torch.int8).numpy(), "english": self.english}
        for name in ("convolution", "hidden", "output"):
            layer = getattr(self, name)
            arrays |= {name: layer.weight.T.numpy().copy(), f"{name}_bias": layer.bias.numpy().copy()}
        arrays["convolution"] /= LEVELS
        arrays["hidden"][FILTERS:] /= LEVELS
        return arrays | {"pieces": np.frombuffer("\n".join(self.pieces).encode(), dtype=np.uint8)}
