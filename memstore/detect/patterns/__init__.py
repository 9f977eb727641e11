"""The built-in patterns. Of two that match the same characters, the more confident wins, then the earlier."""

from memstore.detect.patterns import addresses, banking, contact, identity, keys, logins, vendors

PATTERNS = (
    *vendors.PATTERNS,
    *keys.PATTERNS,
    *logins.PATTERNS,
    *banking.PATTERNS,
    *identity.PATTERNS,
    *contact.PATTERNS,
    *addresses.PATTERNS,
)
