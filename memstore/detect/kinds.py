"""Which kind of personal data a pattern finds, so that a clearance for one does not show the others."""

from memstore.classes import PII_KINDS
from memstore.detect.patterns import addresses, banking, contact, identity

_BY_DETECTOR = {
    **{pattern.id: "contact" for pattern in (*contact.PATTERNS, *addresses.PATTERNS)},
    **{pattern.id: "identity" for pattern in identity.PATTERNS},
    **{pattern.id: "financial" for pattern in banking.PATTERNS},
    **{f"{kind}-field": kind for kind in PII_KINDS},
}


def kind_of(detector: str) -> str:
    """Empty if it is not known."""
    return _BY_DETECTOR.get(detector, "")
