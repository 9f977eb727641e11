"""Find the sensitive classes of a string from its text alone."""

from memstore.detect.common_words import is_common_word
from memstore.detect.finding import Detector, Extent, Finding
from memstore.detect.pattern import CustomPattern
from memstore.detect.scanner import Scanner
from memstore.detect.topics import searchable_words, topic_words

__all__ = [
    "CustomPattern",
    "Detector",
    "Extent",
    "Finding",
    "Scanner",
    "is_common_word",
    "searchable_words",
    "topic_words",
]


def find_spellings(text: str, values: list[str]) -> list[tuple[int, int, int]]:
    from memstore.values.matcher import Matcher

    return Matcher(values).find(text)


find_values = find_spellings
