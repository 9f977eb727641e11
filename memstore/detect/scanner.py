"""Run every detector over a string."""

import re
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

from memstore.detect.finding import Detector, Finding
from memstore.detect.normalise import Normalised
from memstore.detect.pattern import CustomPattern
from memstore.detect.patterns import PATTERNS
from memstore.errors import DetectorUnavailable


class Scanner:
    def __init__(
        self,
        *,
        thresholds: Mapping[str, float] = MappingProxyType({}),
        disabled: Collection[str] = (),
        patterns: Sequence[CustomPattern] = (),
        detectors: Sequence[Detector] = (),
        semantic: str | None = None,
    ) -> None:
        if semantic is not None:
            raise DetectorUnavailable("the semantic detector has no trained weights")
        self._thresholds = dict(thresholds)
        self._disabled = frozenset(disabled)
        self._custom = [(pattern, re.compile(pattern.regex)) for pattern in patterns]
        self._detectors = tuple(detectors)

    def scan(self, text: str, *, key: str | None = None, prose: bool = True) -> list[Finding]:
        view = Normalised(text)
        found = [
            Finding(pattern.id, pattern.sensitivity, view.original(*span), confidence=pattern.confidence)
            for pattern in PATTERNS
            if any(keyword in view.lower for keyword in pattern.keywords)
            for span in pattern.find(view)
        ]
        if (
            not found
            and text
            and key
            and key.lower() in {"password", "pin", "api_key", "secret"}
            and text[0] != "["
        ):
            found.append(Finding("metadata-key", "credential", (0, len(text))))
        for custom, regex in self._custom:
            for match in regex.finditer(view.cased):
                start, end = match.span("value" if "value" in regex.groupindex else 0)
                if start < end:
                    found.append(
                        Finding(custom.id, custom.sensitivity, view.original(start, end), custom.extent)
                    )
        for detector in self._detectors:
            found.extend(detector(text))
        return [
            finding
            for finding in found
            if finding.sensitivity not in self._disabled
            and finding.confidence >= self._thresholds.get(finding.sensitivity, 0.5)
        ]

    def scan_many(self, texts: Sequence[str]) -> list[list[Finding]]:
        return [self.scan(text) for text in texts]
