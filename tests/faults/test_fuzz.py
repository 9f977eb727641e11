"""Each fuzzing harness on its seeds, on the crashes that were kept, and on a few mutations."""

from random import Random

import pytest

import fuzz
from fuzz.mutation import mutate_json


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_seeds(name):
    harness, chance = fuzz.harness(name), Random(0)
    seeds = list(harness.seeds())
    assert seeds
    for seed in seeds:
        harness.run(seed)
        harness.run(mutate_json(seed, chance, lambda part: part[::-1]) or seed[: len(seed) // 2])


@pytest.mark.parametrize(
    "crash",
    [crash for name in fuzz.NAMES for crash in fuzz.kept_crashes(name)],
    ids=lambda crash: f"{crash.parent.name}/{crash.name}",
)
def test_kept_crash(crash):
    fuzz.harness(crash.parent.name).run(crash.read_bytes())
