"""Turn both stages' scores into log-odds, using only sources that neither was trained on."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from memstore.detect.classifier import DOUBT, LABELS, MOST_SENTENCES, NOT_ENGLISH, STRONGEST
from training.examples import Row

# A confidence depends on how common sensitive memories are. Ours assume these shares. Personal data has two
# labels, and so twice the share.
SHARES = {
    "ordinary": 0.76,
    "credential": 0.04,
    "pii": 0.08,
    "money_movement": 0.04,
    "safety_critical": 0.04,
    "export": 0.04,
}
LENGTH_COST = 0.6
# Few sources of each label are left out, so a label's own offset is drawn towards the others'.
SHRINKING = 0.01
KEPT = 8  # of a memory's sentences, those that the first stage scores highest
BANDS = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)
_BLANK = -30.0


class Scored(NamedTuple):
    row: Row
    scores: np.ndarray  # stage by sentence by label; the second stage's are NaN where it cannot read


class Line(NamedTuple):
    """Log-odds are each stage's score times its weight, plus the label's offset."""

    weights: torch.Tensor
    offsets: torch.Tensor


class Sample:
    """Left-out memories. Each source weighs the same within its class."""

    def __init__(self, scored: list[Scored], seed: int) -> None:
        memories = [*scored, *_buried(scored, seed)]
        # The files of other languages are small, so those of a class count as one source.
        self.rows = rows = [
            row._replace(source=re.sub(r"lang_\w+", "languages", row.source)) for row, _ in memories
        ]
        self.first, second = torch.from_numpy(np.stack([_strongest(each.scores) for each in memories], 1))
        self.readable, self.second = ~second[..., :1].isnan(), second.nan_to_num()
        lengths = torch.tensor([min(row.length, MOST_SENTENCES) for row in rows])
        self.cost = LENGTH_COST * lengths.log()[:, None, None]
        self.truth = torch.tensor([[name in row.labels for name in LABELS] for row in rows]).float()
        sizes = Counter(row.source for row in rows)
        sources = Counter(map(_folder, sizes))
        shares = [
            SHARES[_folder(row.source)] / sources[_folder(row.source)] / sizes[row.source] for row in rows
        ]
        known = torch.tensor([[name not in row.unknown for name in LABELS] for row in rows])
        self.weights = torch.tensor(shares)[:, None] * known

    def calibrate(self) -> tuple[Line, Line]:
        """For the first stage alone, and for both."""
        alone = self._fitted(1, self.log_odds)
        return alone, self._fitted(2, lambda both: self.log_odds(alone, both))

    def doubts(self, alone: Line) -> torch.Tensor:
        return is_doubtful(alone.weights * self.first + alone.offsets - self.cost)[..., None] & self.readable

    def log_odds(self, alone: Line, both: Line | None = None) -> torch.Tensor:
        scores = alone.weights[0] * self.first + alone.offsets
        if both:
            together = both.weights[0] * self.first + both.weights[1] * self.second + both.offsets
            scores = together.where(self.doubts(alone), scores - NOT_ENGLISH * ~self.readable)
        return (scores - self.cost).topk(STRONGEST, dim=1).values.logsumexp(1)

    def _fitted(self, stages: int, log_odds: Callable[[Line], torch.Tensor]) -> Line:
        line = Line(
            torch.full([stages], 0.4, requires_grad=True), torch.zeros(len(LABELS), requires_grad=True)
        )
        optimiser = torch.optim.LBFGS(line, max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            optimiser.zero_grad()
            total = SHRINKING * line.offsets.var() + functional.binary_cross_entropy_with_logits(
                log_odds(line), self.truth, self.weights, reduction="sum"
            )
            total.backward()
            return total

        optimiser.step(loss)
        return Line(*(each.detach() for each in line))

    def report(self, alone: Line, both: Line) -> None:
        confidences = self.log_odds(alone, both).sigmoid()
        columns = (
            self.log_odds(alone).amax(1) >= 0,
            confidences.amax(1) >= 0.5,
            self.doubts(alone).any(1)[:, 0],
        )
        by_source = defaultdict(list)
        for row, flags in zip(self.rows, torch.stack(columns, 1).tolist(), strict=True):
            by_source[row.source].append(flags)
        shares = {source: np.mean(flags, axis=0) for source, flags in sorted(by_source.items())}
        for folder in SHARES:
            shares[f"mean of {folder}"] = np.mean(
                [v for k, v in shares.items() if _folder(k) == folder], axis=0
            )
        print("Left-out rows that are flagged by the first stage, flagged by both, and in doubt:")
        for name, three in shares.items():
            print(*(f"{share:7.1%}" for share in three), name)
        print("| confidence | scores | mean confidence | right |\n| --- | --- | --- | --- |")
        for low, high in pairwise(BANDS):
            weights = self.weights * ((confidences > low) & (confidences <= high))
            said, right = (
                float((each * weights).sum() / weights.sum()) for each in (confidences, self.truth)
            )
            print(f"| {low} to {high} | {int(weights.count_nonzero()):,} | {said:.3f} | {right:.3f} |")


def is_doubtful(scores: torch.Tensor) -> torch.Tensor:
    return ((scores >= DOUBT[0]) & (scores < DOUBT[1])).any(-1)


def _strongest(scores: np.ndarray) -> np.ndarray:
    kept = scores[:, np.argsort(-scores[0].max(axis=1))[:KEPT]]
    return np.pad(kept, ((0, 0), (0, KEPT - kept.shape[1]), (0, 0)), constant_values=_BLANK)


def _buried(scored: list[Scored], seed: int) -> list[Scored]:
    """Our sensitive rows inside ordinary ones, so that a long memory is as often sensitive as a short one."""
    rng = random.Random(seed)
    ordinary = [memory for memory in scored if memory.row.public and not memory.row.labels]
    buried = []
    for row, scores in scored:
        if row.labels and not row.public:
            around = rng.choice(ordinary)
            longer = row._replace(length=row.length + around.row.length, source=f"{row.source}, buried")
            buried.append(Scored(longer, np.concatenate([scores, around.scores], axis=1)))
    return buried


def _folder(source: str) -> str:
    return source.split("/")[0]
