"""Fit a network to rows."""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from memstore.detect.classifier import LABELS
from memstore.detect.tokens import SHAPES
from memstore.values.normalise import MASK
from training.examples import Row
from training.frames import Frames
from training.network import Network

EPOCHS = 14
BATCH = 128
RATE, DECAY = 3e-3, 0.05
# In each epoch, of the public ordinary sentences: so many at random, and so many of those that score highest.
RANDOM, HARD = 8_000, 2_000
POOL = 30_000  # how many are scored to find the highest, every other epoch
CLINICAL, FRAMED, GIBBERISH = 800, 4_000, 300
# Not every sentence of a clinical note is a private fact, but one of any three is.
CLINICAL_RUN = 3
# All of this source would teach that no word for an illness matters.
THINNED = {"ordinary/abachaa/MedQuAD": 0.25}
JOINED, DROPPED = 0.25, 0.05
# Public labels follow the source, so some are wrong. A loss that allows for it lets those rows go.
WRONG_PUBLIC, WRONG_OURS = 0.03, 0.003

Tokens = list[int]


class Example(NamedTuple):
    """Sentences of which at least one has each label whose target is 1. A target of NaN is unknown."""

    sentences: list[Tokens]
    targets: list[float]
    wrong: float


def targets(row: Row) -> list[float]:
    return [1.0 if name in row.labels else np.nan if name in row.unknown else 0.0 for name in LABELS]


class Lessons:
    """Draws each epoch's examples."""

    def __init__(self, rows: list[Row], tokenise: Callable[[str], Tokens], pieces: int, seed: int) -> None:
        self._random = random.Random(seed)
        self._tokenise = tokenise
        self._frames = Frames(self._random)
        self._pieces = range(len(SHAPES), len(SHAPES) + pieces)
        self._always: list[Example] = []
        self._clinical: list[Example] = []
        self._public: list[Example] = []
        for row in rows:
            if self._random.random() < THINNED.get(row.source, 1):
                self._add(row)
        self._public = list({tuple(example.sentences[0]): example for example in self._public}.values())
        self._hard: list[Example] = []

    def _add(self, row: Row) -> None:
        wanted, wrong = targets(row), WRONG_PUBLIC if row.public else WRONG_OURS
        if not row.labels:
            # Where a pattern has found a value, the source's label is in doubt.
            texts = [text for text in row.sentences if MASK not in text or not row.unmasked]
            examples = [Example([self._tokenise(text)], wanted, wrong) for text in texts]
            (self._public if row.public else self._always).extend(examples)
            return
        for texts in filter(None, (row.sentences, row.unmasked)):
            sentences = list(map(self._tokenise, texts))
            if row.public and "private_fact" in row.labels:
                starts = range(0, len(sentences), CLINICAL_RUN)
                self._clinical += [Example(sentences[at : at + CLINICAL_RUN], wanted, wrong) for at in starts]
            else:
                # Private facts are the most varied class, and have the most look-alikes against them.
                self._always += [Example(sentences, wanted, wrong)] * (1 + ("private_fact" in row.labels))

    def epoch(self, network: Network, number: int) -> Iterator[list[Example]]:
        draw = self._random.sample
        if number % 2:
            pool = draw(self._public, POOL) + self._hard
            scores = network.scores([example.sentences[0] for example in pool])
            scores = np.nanmax(scores + [example.targets for example in pool], axis=1)
            hardest = {id(pool[index]): pool[index] for index in np.argsort(-scores)[:HARD]}
            self._hard = list(hardest.values())
        examples = self._always + self._hard + draw(self._public, RANDOM)
        examples += draw(self._clinical, min(CLINICAL, len(self._clinical)))
        examples += [self._gibberish() for _ in range(GIBBERISH)]
        examples += [self._framed() for _ in range(FRAMED)]
        self._random.shuffle(examples)
        for start in range(0, len(examples), BATCH):
            yield [self._varied(example) for example in examples[start : start + BATCH]]

    def _framed(self) -> Example:
        labels, sentence = self._frames.draw()
        return Example(
            [self._tokenise(sentence)], [float(name in labels.split()) for name in LABELS], WRONG_OURS
        )

    def _gibberish(self) -> Example:
        """What a language that the model never learnt looks like to it."""
        return Example(
            [self._random.choices(self._pieces, k=self._random.randint(1, 24))], [0.0] * len(LABELS), 0
        )

    def _varied(self, example: Example) -> Example:
        """With words left out, and sometimes an ordinary clause added, as real sentences are long."""
        chance = self._random.random
        sentences = [[row for row in each if chance() > DROPPED] or each for each in example.sentences]
        if len(sentences) == 1 and chance() < JOINED:
            clause = self._random.choice(self._public).sentences[0][: self._random.randint(2, 20)]
            sentences = [sentences[0] + clause if chance() < 0.5 else clause + sentences[0]]
        return example._replace(sentences=sentences)


def loss(scores: torch.Tensor, batch: list[Example]) -> torch.Tensor:
    owners = torch.tensor([index for index, example in enumerate(batch) for _ in example.sentences])
    odds = torch.zeros(len(batch), len(LABELS)).index_add(0, owners, scores.clamp(-30, 30).exp())
    wanted = torch.tensor([example.targets for example in batch])
    known, wanted = ~wanted.isnan(), wanted.nan_to_num()
    wrong = torch.tensor([[example.wrong] for example in batch])
    yes, no = odds / (1 + odds), 1 / (1 + odds)
    likelihood = wanted * (yes + wrong * no).log() + (1 - wanted) * (no + wrong * yes).log()
    return -(likelihood * known).sum() / len(batch)


def fit(rows: list[Row], tokenise: Callable[[str], Tokens], pretrained: np.ndarray, seed: int) -> Network:
    torch.set_num_threads(1)  # sums in one order, so that the seed decides the weights
    torch.manual_seed(seed)
    lessons = Lessons(rows, tokenise, len(pretrained), seed)
    network = Network(pretrained)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.997))
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    for epoch in range(EPOCHS):
        optimiser.param_groups[0]["lr"] = RATE * min(1, 1.5 * (1 - epoch / EPOCHS))
        for batch in lessons.epoch(network, epoch):
            optimiser.zero_grad()
            loss(network([sentence for example in batch for sentence in example.sentences]), batch).backward()
            optimiser.step()
            average.update_parameters(network)
    return average.module
