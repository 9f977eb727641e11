"""The classifier in PyTorch. A token's vector is made from its pretrained one, so rare words count too."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from memstore.detect.classifier import LABELS
from memstore.detect.tokens import SHAPES

PROJECTION, WIDTH, FILTERS, HIDDEN = 192, 64, 192, 128
LEVELS = 31  # a shipped vector holds whole numbers from -31 to 31
TOKEN_NOISE, DROPOUT = 0.3, 0.1


class Network(nn.Module):
    def __init__(self, pretrained: np.ndarray) -> None:
        super().__init__()
        self.pretrained = torch.from_numpy(pretrained) * pretrained.shape[1] ** 0.5 / 2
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

    def forward(self, sentences: list[list[int]]) -> torch.Tensor:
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

    @torch.no_grad()
    def scores(self, sentences: list[list[int]]) -> np.ndarray:
        training = self.training
        self.eval()
        batches = [self(sentences[start : start + 1024]) for start in range(0, len(sentences), 1024)]
        self.train(training)
        return torch.cat(batches).numpy()

    @torch.no_grad()
    def shipped(self) -> dict[str, np.ndarray]:
        """The arrays that `Classifier` reads."""
        self.eval()
        vectors = self.vectors(torch.arange(len(SHAPES) + len(self.pretrained)))
        arrays = {"vectors": (vectors * LEVELS).round().to(torch.int8).numpy()}
        for name in ("convolution", "hidden", "output"):
            layer = getattr(self, name)
            arrays |= {name: layer.weight.T.numpy().copy(), f"{name}_bias": layer.bias.numpy().copy()}
        arrays["convolution"] /= LEVELS
        arrays["hidden"][FILTERS:] /= LEVELS
        return arrays
