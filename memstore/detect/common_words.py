"""Tell an everyday word from a name or a password."""

from functools import cache
from importlib.resources import files

from memstore.values.normalise import fold


def is_common_word(value: str) -> bool:
    """Whether it is one everyday word, such as `welcome` or `postgres`.

    Where a password is one, its other occurrences are chance, and withholding them would show what it is.
    """
    return value.isalpha() and (value.islower() or value.istitle()) and fold(value) in _common_words()


@cache
def _common_words() -> frozenset[str]:
    """Written by `training.common_words`."""
    return frozenset(files(__package__).joinpath("common_words.txt").read_text("ascii").split())
