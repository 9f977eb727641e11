"""Fit each stage of the classifier to rows."""

import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from memstore.detect.classifier import LABELS
from memstore.values.normalise import MASK
from training.examples import Row
from training.frames import Frames
from training.minilm import MiniLM
from training.network import Network


class Recipe(NamedTuple):
    """How many examples of each sort an epoch adds to the corpus, and how they are varied."""

    batch: int
    random: int  # public ordinary sentences
    hard: int  # those of them that the first stage scores highest
    clinical: int
    framed: int
    joined: float  # the share that get an ordinary clause added, as real sentences are long
    dropped: float  # the share of words that are left out


FIRST = Recipe(128, random=8_000, hard=2_000, clinical=800, framed=5_000, joined=0.25, dropped=0.05)
SECOND = Recipe(48, random=3_000, hard=3_000, clinical=600, framed=4_000, joined=0.1, dropped=0.03)
POOL = 30_000  # how many public sentences are scored to find the hard ones, every other epoch
GIBBERISH = 300
TAUGHT = 60_000  # an epoch has a quarter of them
# Not every sentence of a clinical note is a private fact, but one of any three is.
CLINICAL_RUN = 3
# All of this source would teach that no word for an illness matters.
THINNED = {"ordinary/abachaa/MedQuAD": 0.25}
# Public labels follow the source, so some are wrong. A loss that allows for it lets those rows go.
WRONG_PUBLIC, WRONG_OURS = 0.03, 0.003


class Example(NamedTuple):
    """Sentences of which at least one has each label whose target is 1. A target of NaN is unknown."""

    sentences: tuple[str, ...]
    targets: list[float]
    wrong: float


class Lessons:
    """Draws each epoch's examples."""

    def __init__(self, rows: Iterable[Row], recipe: Recipe, rng: random.Random) -> None:
        self.random, self._recipe = rng, recipe
        self._frames = Frames(self.random)
        self._always: list[Example] = []
        self._clinical: list[Example] = []
        self.public: list[Example] = []
        for row in rows:
            if self.random.random() < THINNED.get(row.source, 1):
                self._add(row)
        self.public = _distinct(self.public)

    def _add(self, row: Row) -> None:
        wanted = [1.0 if name in row.labels else np.nan if name in row.unknown else 0.0 for name in LABELS]
        wrong = WRONG_PUBLIC if row.public else WRONG_OURS
        if not row.labels:
            # Where a pattern has found a value, the source's label is in doubt.
            texts = [text for text in row.sentences if MASK not in text or not row.unmasked]
            (self.public if row.public else self._always).extend(Example((t,), wanted, wrong) for t in texts)
            return
        for texts in filter(None, (row.sentences, row.unmasked)):
            if row.public and "private_fact" in row.labels:
                starts = range(0, len(texts), CLINICAL_RUN)
                self._clinical += [Example(texts[at : at + CLINICAL_RUN], wanted, wrong) for at in starts]
            else:
                self._always.append(Example(texts, wanted, wrong))

    def epoch(self, extra: list[Example]) -> list[Example]:
        draw, recipe = self.random.sample, self._recipe
        examples = self._always + extra + draw(self.public, recipe.random)
        examples += draw(self._clinical, recipe.clinical) + [self._framed() for _ in range(recipe.framed)]
        self.random.shuffle(examples)
        return list(map(self._varied, examples))

    def _framed(self) -> Example:
        labels, sentence = self._frames.draw()
        return Example((sentence,), [float(name in labels.split()) for name in LABELS], WRONG_OURS)

    def _varied(self, example: Example) -> Example:
        chance, recipe, targets = self.random.random, self._recipe, example.targets
        sentences = [
            " ".join([word for word in each.split(" ") if chance() > recipe.dropped]).strip() or each
            for each in example.sentences
        ]
        if len(sentences) == 1 and chance() < recipe.joined:
            other = self.random.choice(self.public)
            clause = " ".join(other.sentences[0][:100].split()[: self.random.randint(2, 16)])
            first, second = self.random.sample([sentences[0], clause], 2)
            sentences = [f"{first.rstrip('.')}{self.random.choice((' ', ', ', '; ', ' - '))}{second}"]
            targets = [mine or its for mine, its in zip(targets, other.targets, strict=True)]
        return Example(tuple(sentences), targets, example.wrong)


def fit_first(
    network: Network, rows: list[Row], taught: list[Example], rng: random.Random, epochs: int
) -> None:
    # Private facts are the most varied class, and the other languages have few rows and no second stage.
    twice = [row for row in rows if not row.public and ("private_fact" in row.labels or row.language != "en")]
    lessons = Lessons(rows + twice, FIRST, rng)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.997))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    hard: list[Example] = []
    for epoch in range(epochs):
        optimiser.param_groups[0]["lr"] = 3e-3 * min(1, 1.5 * (1 - epoch / epochs))
        if epoch % 2 or (taught and not epoch):
            hard = _hardest(network, rng.sample(lessons.public, POOL) + hard)[: FIRST.hard]
        gibberish = [_gibberish(network.pieces, rng) for _ in range(GIBBERISH)]
        for batch in _cut(
            lessons.epoch(hard + gibberish + rng.sample(taught, len(taught) // 4)), FIRST.batch
        ):
            _step(network, optimiser, batch)
            average.update_parameters(network)
    network.load_state_dict(average.module.state_dict())
    network.learn_english(rows)


def fit_second(model: MiniLM, rows: list[Row], first: Network, rng: random.Random, epochs: int) -> None:
    lessons = Lessons(_english(rows, first), SECOND, rng)
    hard = _hardest(first, lessons.public)[: 2 * SECOND.hard]
    batches = []
    for _ in range(epochs):
        # Sentences of like length share a batch, so that little of it is padding.
        runs = _cut(lessons.epoch(rng.sample(hard, SECOND.hard)), 8 * SECOND.batch)
        ordered = [each for run in runs for each in sorted(run, key=lambda one: max(map(len, one.sentences)))]
        batches += rng.sample(cut := _cut(ordered, SECOND.batch), len(cut))
    body = [*model.norm.parameters(), *model.layers.parameters()]
    optimiser = torch.optim.AdamW([{"params": body}, {"params": model.head.parameters()}], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [1.5e-4, 2e-3], len(batches), pct_start=0.08, anneal_strategy="linear"
    )
    for batch in batches:
        _step(model, optimiser, batch)
        schedule.step()


def taught_by(model: MiniLM, rows: list[Row], first: Network, rng: random.Random) -> list[Example]:
    """New sentences, each the start of one and the end of another, with the second stage's opinion of them.

    It knows the training rows by heart, so its opinion of those would teach nothing.
    """
    english = _english(rows, first)
    ours, public = (
        [sentence.split()[:24] for row in english if row.public == kind for sentence in row.sentences]
        for kind in (False, True)
    )
    sentences = []
    for _ in range(TAUGHT):
        start, end = rng.sample([rng.choice(ours), rng.choice(rng.choice((ours, public)))], 2)
        share = rng.uniform(0.25, 0.75)
        sentences.append(" ".join(start[: round(share * len(start))] + end[int(share * len(end)) :]))
    with torch.autocast("cpu", torch.bfloat16):
        chances = torch.from_numpy(scores(model, sentences)).sigmoid().tolist()
    return [Example((sentence,), each, 0) for sentence, each in zip(sentences, chances, strict=True)]


def _english(rows: list[Row], first: Network) -> list[Row]:
    return [row for row in rows if first.is_english(" ".join(row.sentences or row.unmasked))]


@torch.no_grad()
def scores(model: nn.Module, sentences: list[str]) -> np.ndarray:
    """For each sentence and label."""
    model.eval()
    order = np.argsort(list(map(len, sentences)), kind="stable")
    found = torch.cat([model([sentences[at] for at in batch]) for batch in _cut(order, 128)])
    return found.numpy()[order.argsort()]


def _step(model: nn.Module, optimiser: torch.optim.Optimizer, batch: list[Example]) -> None:
    model.train()
    with torch.autocast("cpu", torch.bfloat16, enabled=isinstance(model, MiniLM)):
        found = model([sentence for example in batch for sentence in example.sentences])
    optimiser.zero_grad()
    _loss(found, batch).backward()
    optimiser.step()


def _loss(found: torch.Tensor, batch: list[Example]) -> torch.Tensor:
    owners = torch.tensor([index for index, example in enumerate(batch) for _ in example.sentences])
    odds = torch.zeros(len(batch), len(LABELS)).index_add(0, owners, found.clamp(-30, 30).exp())
    wanted = torch.tensor([example.targets for example in batch])
    known, wanted = ~wanted.isnan(), wanted.nan_to_num()
    wrong = torch.tensor([[example.wrong] for example in batch])
    yes, no = odds / (1 + odds), 1 / (1 + odds)
    likelihood = wanted * (yes + wrong * no).log() + (1 - wanted) * (no + wrong * yes).log()
    return -(likelihood * known).sum() / len(batch)


def _hardest(network: Network, ordinary: list[Example]) -> list[Example]:
    found = scores(network, [example.sentences[0] for example in ordinary])
    highest = np.nanmax(found + [example.targets for example in ordinary], axis=1)
    return _distinct(ordinary[index] for index in np.argsort(-highest))


def _gibberish(pieces: list[str], rng: random.Random) -> Example:
    """What a language that the model never learnt looks like to it."""
    text = " ".join(rng.choices(pieces, k=rng.randint(1, 24))).replace(" ##", "").lstrip("#")
    return Example((text,), [0.0] * len(LABELS), 0)


def _distinct(examples: Iterable[Example]) -> list[Example]:
    return list({example.sentences: example for example in examples}.values())


def _cut(items, size: int) -> list:
    return [items[start : start + size] for start in range(0, len(items), size)]
