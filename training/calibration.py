"""Turn scores into confidences, using only scores from networks that never saw the row's source."""

import random
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from memstore.detect.classifier import LABELS, evidence
from training.examples import Row
from training.fitting import THINNED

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
SHORT, LONG = 3, 9  # in sentences
BANDS = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)


class Scored(NamedTuple):
    row: Row
    scores: np.ndarray  # sentence by label


class Sample:
    """Held-out memories. Each source weighs the same within its class."""

    def __init__(self, scored: list[Scored], seed: int) -> None:
        self.memories = [*scored, *_buried(scored, seed)]
        rows = [memory.row for memory in self.memories]
        self.evidence = torch.tensor(
            [[evidence(each, row.length) for each in scores.T.tolist()] for row, scores in self.memories]
        )
        self.truth = torch.tensor([[name in row.labels for name in LABELS] for row in rows]).float()
        self.known = torch.tensor([[name not in row.unknown for name in LABELS] for row in rows])
        sizes = Counter(row.source for row in rows)
        sources = Counter(map(_folder, sizes))
        self.weights = torch.tensor(
            [SHARES[_folder(row.source)] / sources[_folder(row.source)] / sizes[row.source] for row in rows]
        )

    def log_odds(self, calibration: torch.Tensor) -> torch.Tensor:
        strength, length = self.evidence.unbind(2)
        return calibration[0] * strength - calibration[1] * length + calibration[2:]

    def calibrate(self) -> torch.Tensor:
        """The slope, the cost of length, and each label's offset.

        The cost is the least at which long ordinary memories are flagged no more often than short ones.
        """
        rows = [memory.row for memory in self.memories]
        ordinary = torch.tensor(
            [row.public and not (row.labels or row.unknown or row.source in THINNED) for row in rows]
        )
        lengths = torch.tensor([row.length for row in rows])
        for tenths in range(11):
            calibration = self._fitted(tenths / 10)
            flagged = (self.log_odds(calibration).amax(1) >= 0).float()
            if flagged[ordinary & (lengths >= LONG)].mean() <= flagged[ordinary & (lengths <= SHORT)].mean():
                break
        return calibration

    def _fitted(self, length_cost: float) -> torch.Tensor:
        free = torch.tensor([1.0, *[0.0] * len(LABELS)], requires_grad=True)
        optimiser = torch.optim.LBFGS([free], max_iter=100, line_search_fn="strong_wolfe")
        weights = self.weights[:, None] * self.known

        def calibration() -> torch.Tensor:
            return torch.cat([free[:1], torch.tensor([length_cost]), free[1:]])

        def loss() -> torch.Tensor:
            optimiser.zero_grad()
            log_odds = self.log_odds(calibration())
            total = functional.binary_cross_entropy_with_logits(
                log_odds, self.truth, weights, reduction="sum"
            )
            total.backward()
            return total

        optimiser.step(loss)
        return calibration().detach()

    def report(self, calibration: torch.Tensor) -> None:
        confidences = self.log_odds(calibration).sigmoid()
        flagged = defaultdict(list)
        for memory, confidence in zip(self.memories, confidences.amax(1).tolist(), strict=True):
            flagged[memory.row.source].append(confidence >= 0.5)
        print("Flagged by the classifier alone, with the source left out of training:")
        for source, flags in sorted(flagged.items()):
            print(f"  {np.mean(flags):6.1%} of {len(flags):5}  {source}")
        for folder in sorted(set(map(_folder, flagged))):
            shares = [np.mean(flags) for source, flags in flagged.items() if _folder(source) == folder]
            print(f"  {np.mean(shares):6.1%} on average  {folder}")
        print("| confidence | findings | mean confidence | right |\n| --- | --- | --- | --- |")
        for low, high in pairwise(BANDS):
            within = (confidences > low) & (confidences <= high) & self.known
            weights = self.weights[:, None] * within
            said, right = (
                float((each * weights).sum() / weights.sum()) for each in (confidences, self.truth)
            )
            print(f"| {low} to {high} | {int(within.sum()):,} | {said:.3f} | {right:.3f} |")


def _buried(scored: list[Scored], seed: int) -> list[Scored]:
    """Our sensitive rows inside ordinary ones, so that a long memory is as often sensitive as a short one."""
    rng = random.Random(seed)
    ordinary = [memory for memory in scored if memory.row.public and not memory.row.labels]
    buried = []
    for row, scores in scored:
        if row.labels and not row.public:
            around = rng.choice(ordinary)
            longer = row._replace(length=row.length + around.row.length, source=f"{row.source}, buried")
            buried.append(Scored(longer, np.vstack([scores, around.scores])))
    return buried


def _folder(source: str) -> str:
    return source.split("/")[0]
