"""Seeded notes of about 150 bytes, and questions to ask of them."""

import json
import random
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CORPORA = PROJECT.parent / "shared" / "corpora"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@cache
def conversations() -> list[dict]:
    """LoCoMo's turns and questions, if they are beside the checkout."""
    file = CORPORA / "retrieval_locomo.json"
    return json.loads(file.read_text("utf-8")) if file.exists() else []


def source() -> str:
    return "public corpora" if conversations() else "training corpus"


@cache
def _passages() -> list[str]:
    if not conversations():
        files = sorted((PROJECT / "training" / "corpus" / "ordinary").glob("*.txt"))
        return [line for file in files for line in _lines(file) if line and not line.startswith("#")]
    files = [CORPORA / "ordinary_chat.jsonl", CORPORA / "ordinary_technical.jsonl"]
    turns = [turn["text"] for conversation in conversations() for turn in conversation["turns"]]
    return turns + [json.loads(line)["text"] for file in files for line in _lines(file) if line]


def _lines(file: Path) -> list[str]:
    return file.read_text("utf-8").split("\n")


def rare_word(number: int) -> str:
    number, syllable = divmod(number, len(_SYLLABLES))
    return _SYLLABLES[syllable] + (rare_word(number - 1) if number else "x")


def notes(seed: str) -> Iterator[str]:
    """Real passages, joined and cut. One word of each is made up, so that the vocabulary keeps growing."""
    chance, passages = random.Random(seed), _passages()
    while True:
        length, text = chance.randint(100, 205), chance.choice(passages)
        while len(text) < length:
            text += " " + chance.choice(passages)
        words = text[:length].split()[:-1] or ["note"]
        words[chance.randrange(len(words))] = rare_word(int(10 ** chance.uniform(0, 6)))
        yield " ".join(words)


def some_notes(count: int, seed: str) -> list[str]:
    return list(islice(notes(seed), count))


def questions(count: int) -> list[str]:
    """Each is asked once, so no cache of results could help. They do share words."""
    chance = random.Random("questions")
    if real := sorted({q["query"] for conversation in conversations() for q in conversation["questions"]}):
        return chance.sample(real, count)
    return [f"What about {' '.join(passage.split()[1:7])}?" for passage in chance.sample(_passages(), count)]
