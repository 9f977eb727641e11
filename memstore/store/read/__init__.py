"""Everything that reads memories, and the form in which a caller sees them."""
