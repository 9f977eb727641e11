"""A stand-in for a host's embedder, which knows a few synonyms and remembers what it was sent."""

import re
import zlib

import numpy as np

SYNONYMS = {"automobile": "car", "feline": "cat", "groundnuts": "peanuts"}


class WordEmbedder:
    def __init__(self, size=256):
        self.size, self.sent, self.before_each_call = size, [], lambda: None

    def __call__(self, texts):
        self.before_each_call()
        self.sent += texts
        return [self._vector(text).tolist() for text in texts]

    def _vector(self, text):
        seeds = [zlib.crc32(SYNONYMS.get(word, word).encode()) for word in re.findall(r"\w+", text.lower())]
        return sum(
            (np.random.default_rng(seed).normal(size=self.size) for seed in seeds), np.zeros(self.size)
        )
