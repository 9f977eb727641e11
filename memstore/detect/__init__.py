"""Find the sensitive classes of a string from its text alone."""

from memstore.detect.finding import Detector, Extent, Finding
from memstore.detect.pattern import CustomPattern
from memstore.detect.scanner import Scanner
from memstore.detect.spellings import BARRIER, find_spellings
from memstore.detect.topics import searchable_words, topic_words
from memstore.detect.values import find_values, is_common_word

__all__ = [
    "BARRIER",
    "CustomPattern",
    "Detector",
    "Extent",
    "Finding",
    "Scanner",
    "find_spellings",
    "find_values",
    "is_common_word",
    "searchable_words",
    "topic_words",
]
