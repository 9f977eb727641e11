"""Work on a whole store at once."""
