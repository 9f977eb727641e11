"""For the person on duty: what waits, and answers to many things at once."""
