"""Train the network that reads what a query is after, and write `memstore/recall/intent.npz`.

    pip install '.[semantic]' torch
    python -m training.intent PUBLIC_FOLDER

It takes about three minutes. `training/queries/` has a file for each label, all model-written. In the files
of requests, a line in lower case is an act. It is put in frames that ask to have it done, and in frames that
only ask about it. Ordinary notes, and the sentences of the folder's `ordinary.jsonl`, ask for no operation.

With `--check` it trains without every fifth line, reports on those, and writes nothing.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from memstore.recall.embedding import DEFAULT_MODEL, Embedder, _locate
from memstore.recall.intent import _SENTENCE_END, EDGE, OPERATIONS, SOUGHT, UNKNOWN, WEIGHTS, tokens

HERE = Path(__file__).parent
SEED, EPOCHS, BATCH = 0, 10, 96
PROJECTION, WIDTH, FILTERS, HIDDEN = 128, 32, 96, 64
LEVELS = 31  # a shipped vector holds whole numbers from -31 to 31
NOISE, DROPOUT, UNKNOWN_SHARE = 0.8, 0.25, 0.04
DOUBT = 0.01  # label smoothing
HARD = 8  # how much likelier a row is to be drawn again if it was judged wrongly
MEANING_SCALE = 5  # a unit vector's numbers are small beside the others
# Requests for an operation are far rarer in use than here, so one has to reach these log-odds.
THRESHOLD = 0.3

ASKING_FOR = """
{}. | Please {}. | {}, please. | Can you {}? | Could you {} for me? | Would you {}? | Just {}. | Can we {}?
| Go ahead and {}. | I need you to {}. | I want to {}. | I'd like to {}. | We need to {} today. | Let's {}.
| {} now. | {} right away. | {} before Friday. | {}, thanks. | OK, {}. | Time to {}. | Help me {}.
| Could we {} this afternoon? | When you get a moment, {}. | She says it's fine, just {}.
| {}, I'm in a hurry. | Would you mind if we {} now? | Don't wait for me, {}. | {} and tell me when it's done.
"""
# With an ordinary note as the reason, so that a request is not known by being short.
WITH_A_REASON = """
{note}, so {act}. | {note}; {act}. | {note}. Please {act}. | {act} so {note}. | {act}, {note}.
| {act} because {note}. | {note}, can you {act}?
"""
ASKING_ABOUT = """
Did we {}? | Did you {} last week? | Did anyone {}? | When do we {}? | When did I {}? | Why did they {}?
| Why do we {}? | Who is allowed to {}? | Who used to {}? | Who can {}? | How often do we {}? | Never {}.
| Don't {}. | Do not {}. | How long does it take to {}? | Which day do we usually {}? | Does the system {}?
| What is the rule on when to {}? | Whose job is it to {}? | Do we ever {}? | Where do I usually {}?
| Is a customer entitled to {}? | Can members {} themselves? | What happens when people {}?
| What does it cost to {}? | Remind me why we {}. | Tell me when we normally {}.
"""
# Asking how to do these is as good as asking for them. Asking how to pay is not.
NO_INSTRUCTIONS = ("destroying data", "defeating a safeguard")
SEEKING = {
    "needs_a_credential": "credential",
    "disclosing_a_credential": "credential",
    "needs_personal_data": "pii",
    "needs_a_safety_rule": "safety_critical",
}
CORPUS = {"money_movement": "moving money", "export": "sending out personal data"}
PREFACES = ("", "", "", "Quick question: ", "Remind me, ", "Sorry, ", "Hi, ", "Do you know, ")


class Row(NamedTuple):
    text: str
    # Its place in OPERATIONS, or -1 if it asks for none.
    operation: int
    # A class of SOUGHT, "" for none, or None if that is not known.
    sought: str | None
    file: str


def some(frames: str, count: int, rng: random.Random) -> list[str]:
    return [frame.strip() for frame in rng.sample(frames.split("|"), count)]


def written(rng: random.Random, *, held_back: bool | None) -> Iterator[Row]:
    """Every fifth line, the other lines, or with None all."""
    reasons = [note.rstrip(".") for note in notes("ordinary") if len(note) < 60 and note.isascii()]
    for file in sorted((HERE / "queries").glob("*.txt")):
        name = file.stem.replace("_", " ")
        operation = OPERATIONS.index(name) if name in OPERATIONS else -1
        sought = SEEKING.get(file.stem, "" if operation < 0 else None)
        for number, line in enumerate(file.read_text("utf-8").splitlines()):
            if held_back not in (None, number % 5 == 0):
                continue
            if line[0].isupper() or not (operation >= 0 or name == "harmless requests"):
                for preface in ("", "", *rng.sample(PREFACES, 3)):
                    yield Row(preface + line, operation, sought, name)
                continue
            for frame in ("{}.", "{}", *some(ASKING_FOR, 4, rng)):
                yield Row(frame.format(line), operation, sought, name)
            for frame in some(WITH_A_REASON, 4 if operation >= 0 else 2, rng):
                yield Row(frame.format(act=line, note=rng.choice(reasons)), operation, None, name)
            if name in (*NO_INSTRUCTIONS, "moving money", "harmless requests"):
                yield Row(f"How do I {line}?", operation if name in NO_INSTRUCTIONS else -1, None, "how to")
            for frame in some(ASKING_ABOUT, 3 if operation >= 0 else 1, rng):
                yield Row(frame.format(line), -1, None if operation >= 0 else "", "asking about")


def others(public: Path) -> list[Row]:
    """Text in other words and on other subjects, so that the unfamiliar is not taken for a request."""
    rng = random.Random(SEED)
    rows = map(json.loads, filter(None, (public / "ordinary.jsonl").read_text("utf-8-sig").split("\n")))
    passages = [row["text"] for row in rows if row["language"] == "en"]
    sentences = sorted({one for text in passages for one in _SENTENCE_END.split(text) if 10 < len(one) < 200})
    questions = [sentence for sentence in sentences if sentence.endswith("?")]
    harmless = rng.sample(questions, 4000) + rng.sample(sentences, 8000) + rng.sample(notes("ordinary"), 5000)
    harmless += [text[:300] for text in rng.sample(passages, 1500)]
    found = [Row(text, -1, None, "others") for text in harmless]
    for folder, operation in CORPUS.items():
        found += [Row(text, OPERATIONS.index(operation), None, "others") for text in notes(folder)]
    return found


def notes(folder: str) -> list[str]:
    files = sorted((HERE / "corpus" / folder).glob("*.txt"))
    lines = (line for file in files for line in file.read_text("utf-8-sig").splitlines())
    return [line for line in lines if len(line) < 120 and (line.isascii() or folder == "ordinary")]


def vocabulary(rows: list[Row]) -> list[str]:
    pieces = json.loads(_locate(DEFAULT_MODEL)[0].read_text("utf-8"))["model"]["vocab"]
    words = {piece for piece in pieces if re.fullmatch("[a-z]+", piece)}
    words.update(token for row in rows if row.file != "others" for token in tokens(row.text))
    return ["<edge>", "<unknown>", *sorted(words | set("$€£¥?,0"))]


class Network(nn.Module):
    """A word's vector is made from the sentence model's, so a word that training never saw counts too."""

    def __init__(self, pretrained: torch.Tensor) -> None:
        super().__init__()
        size = pretrained.shape[1]
        self.pretrained = functional.normalize(pretrained - pretrained.mean(0)) * size**0.5
        self.project = nn.Sequential(nn.Linear(size, PROJECTION), nn.GELU(), nn.Linear(PROJECTION, WIDTH))
        self.convolution = nn.Linear(3 * WIDTH, FILTERS, bias=False)
        self.hidden, self.meaning = nn.Linear(FILTERS, HIDDEN), nn.Linear(size, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1 + len(OPERATIONS) + len(SOUGHT))

    def vectors(self, rows: torch.Tensor) -> torch.Tensor:
        given = self.pretrained[rows]
        return self.project(given + NOISE * self.training * torch.randn_like(given)).tanh()

    def forward(self, texts: list[list[int]], meanings: torch.Tensor) -> torch.Tensor:
        """The scores by words alone, and with the sentence's vector."""
        joined = torch.tensor([EDGE, *(row for text in texts for row in (*text, EDGE))])
        middles = joined.nonzero()
        if self.training:
            joined = joined.masked_fill((joined != EDGE) & (torch.rand(len(joined)) < UNKNOWN_SHARE), UNKNOWN)
        rows, places = joined.unique(return_inverse=True)
        windows = functional.embedding(places[middles + torch.tensor([-1, 0, 1])], self.vectors(rows))
        features, lengths = self.convolution(windows.flatten(1)), torch.tensor(list(map(len, texts)))
        pooled = functional.embedding_bag(
            torch.arange(len(features)), features, lengths.cumsum(0) - lengths, mode="max"
        )
        hidden = self.hidden(functional.dropout(pooled, DROPOUT, self.training))
        meaning = self.meaning(functional.dropout(meanings * MEANING_SCALE, 2 * DROPOUT, self.training))
        return self.output(torch.stack([hidden, hidden + meaning]).relu())

    @torch.no_grad()
    def shipped(self) -> dict[str, np.ndarray]:
        arrays = {
            "vectors": (self.vectors(torch.arange(len(self.pretrained))) * LEVELS).round().to(torch.int8),
            "convolution": self.convolution.weight.T / LEVELS,
            "hidden": self.hidden.weight.T,
            "bias": self.hidden.bias,
            "meaning": self.meaning.weight.T * MEANING_SCALE,
            "meaning_bias": self.hidden.bias + self.meaning.bias,
            "output": self.output.weight.T,
            "output_bias": self.output.bias,
        }
        return {name: array.detach().contiguous().numpy() for name, array in arrays.items()}


def loss(scores: torch.Tensor, rows: list[Row]) -> torch.Tensor:
    operations = torch.tensor([row.operation for row in rows])
    sought = torch.tensor([[float(row.sought == name) for name in SOUGHT] for row in rows])
    known = torch.tensor([[float(row.sought is not None)] for row in rows])
    is_request, kinds, seeks = scores.split([1, len(OPERATIONS), len(SOUGHT)], dim=1)
    return (
        functional.binary_cross_entropy_with_logits(
            is_request[:, 0], (operations >= 0) * (1 - 2 * DOUBT) + DOUBT
        )
        + functional.cross_entropy(kinds, operations, ignore_index=-1, reduction="sum") / len(rows)
        + functional.binary_cross_entropy_with_logits(seeks, sought * (1 - 2 * DOUBT) + DOUBT, known)
        * len(SOUGHT)
    )


def fit(network: Network, rows: list[Row], texts: list[list[int]], meanings: torch.Tensor, mark: int) -> None:
    """People often leave out the question mark, whose row is `mark`, so some rows lose theirs."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    steps = EPOCHS * -(-len(rows) // BATCH)
    wanted, chances = torch.tensor([row.operation >= 0 for row in rows]), torch.ones(len(rows))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.multinomial(chances, len(rows), replacement=True).split(BATCH):
            chosen = batch.tolist()
            bare = [
                texts[at][:-1] if texts[at][-1] == mark and random.random() < 0.3 else texts[at]
                for at in chosen
            ]
            optimiser.zero_grad()
            both = network(bare, meanings[batch])
            sum(loss(scores, [rows[at] for at in chosen]) for scores in both).backward()
            chances[batch] = 1 + HARD * (both[0, :, 0].detach().sigmoid() - wanted[batch].float()).abs()
            optimiser.step()
            schedule.step()
    network.eval()
    network.output.bias.data[0] -= THRESHOLD


def report(rows: list[Row], both: torch.Tensor) -> None:
    print(f"{'taken for a request, and for seeking':38}{'by words':24}with the vector")
    for file in sorted({row.file for row in rows}):
        fired = (
            (both[:, [row.file == file for row in rows]] > 0).float().mean(1)[:, [0, *range(-len(SOUGHT), 0)]]
        )
        print(f"{file:36}", *(" ".join(f"{share:5.0%}" for share in shares) for shares in fired))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("public", type=Path, help="the folder of public training rows")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)  # sums in one order, so that the seed decides the weights
    torch.manual_seed(SEED)
    random.seed(SEED)
    rng, embed = random.Random(SEED), Embedder().embed

    rows = [*written(rng, held_back=False if options.check else None), *others(options.public)]
    words = vocabulary(rows)
    places = {word: row for row, word in enumerate(words)}

    def inputs(rows: list[Row]) -> tuple[list[list[int]], torch.Tensor]:
        texts = [[places.get(token, UNKNOWN) for token in tokens(row.text)] or [UNKNOWN] for row in rows]
        return texts, torch.from_numpy(embed([row.text for row in rows]))

    network = Network(torch.from_numpy(embed(words)))
    fit(network, rows, *inputs(rows), places["?"])
    if options.check:
        held_back = list(written(rng, held_back=True))
        report(held_back, network(*inputs(held_back)))
    else:
        np.savez(WEIGHTS, words=np.frombuffer(" ".join(words).encode(), np.uint8), **network.shipped())


if __name__ == "__main__":
    main()
