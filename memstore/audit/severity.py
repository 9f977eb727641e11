"""How much a finding would cost if it is true. How likely it is to be true is its confidence."""

from typing import Literal, get_args

from memstore.detect.pattern import PATTERNS, kind_of
from memstore.detect.vendors import vendors

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

# Stands for the detector when the source itself names the class.
LABEL = "label"
STATISTICAL = "classifier"

_KNOWN_FORMATS = frozenset(
    p.id for p in PATTERNS.values() if p.sensitivity == "credential" and p.alone >= 0.95
)
_OF_PERSONAL_DATA: dict[str, Severity] = {"identity": "high", "financial": "high", "contact": "low"}


def detector_kind(sensitivity: str, detector: str) -> str:
    """`known-format`, `pattern`, `classifier` or `label`; for personal data, its kind if that is known."""
    if detector == STATISTICAL:
        return "classifier"
    if detector == LABEL:
        return LABEL
    if detector in _KNOWN_FORMATS or (sensitivity == "credential" and detector in vendors().formats):
        return "known-format"
    return (sensitivity == "pii" and kind_of(detector)) or "pattern"


def severity_of(sensitivity: str, detector: str) -> Severity:
    kind = detector_kind(sensitivity, detector)
    if sensitivity == "credential":
        return "critical" if kind == "known-format" else "high"
    return _OF_PERSONAL_DATA.get(kind, "medium")
