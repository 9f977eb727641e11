"""Match what an edit hands back to what was read, where several things may look alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

words = re.compile(r"\w+").findall


def keeps_order(old: str, new: str) -> bool:
    """Whether the words that stand once in each text stand in the same order, so that nothing was moved."""
    old_once, new_once = (
        [word for word, count in Counter(words(text)).items() if count == 1] for text in (old, new)
    )
    common = set(old_once) & set(new_once)
    return [word for word in old_once if word in common] == [word for word in new_once if word in common]


def pair(
    new: Sequence[T], old: Sequence[T], tests: Iterable[Callable[[T], Hashable]], *, in_order: bool
) -> list[T] | None:
    """The old item for each new one, by the first test that leaves no doubt. None if doubt remains.

    Items that a test cannot tell apart are matched by position only if `in_order`.
    """
    partners: dict[int, int] = {}
    for test in tests:
        taken = set(partners.values())
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, item in enumerate(new):
            if index not in partners:
                groups[test(item)][0].append(index)
        for index, item in enumerate(old):
            if index not in taken:
                groups[test(item)][1].append(index)
        for new_group, old_group in groups.values():
            if len(new_group) == len(old_group) and (in_order or len(new_group) == 1):
                partners.update(zip(new_group, old_group, strict=True))
    return [old[partners[index]] for index in range(len(new))] if len(partners) == len(new) else None
