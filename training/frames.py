"""Sentences made by filling the frames of `frames.yaml`."""

import random
import re
from pathlib import Path

import yaml

_SLOT = re.compile(r"\{(\w+)\}")


class Frames:
    def __init__(self, rng: random.Random) -> None:
        document = yaml.safe_load(Path(__file__).with_name("frames.yaml").read_bytes())
        self._random = rng
        self._words = {slot: words.split("|") for slot, words in document["words"].items()}
        self._frames = [
            (label, frame)
            for label, lines in document["frames"].items()
            for line in lines
            for frame in line.split("|")
        ]

    def draw(self) -> tuple[str, str]:
        """Labels with spaces between them, or `ordinary`, and a sentence."""
        label, frame = self._random.choice(self._frames)
        return label, " ".join(self._filled(frame).split())

    def _filled(self, frame: str) -> str:
        return _SLOT.sub(lambda slot: self._filled(self._random.choice(self._words[slot[1]]).strip()), frame)
