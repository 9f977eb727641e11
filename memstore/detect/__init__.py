"""Find what is sensitive in a string, from its text alone.

A memory cannot be trusted to describe itself, so the store asks this package what each one holds. `Scanner`
works in two steps. Patterns locate exact values, such as a token, a password after its label or a card
number, so that only the value has to be withheld. A classifier then reads the sentences that are left, for
what has no shape: a private fact, or an instruction to pay. Patterns, vendors' formats and word lists are
data, in data/, with their examples. A pattern runs only where one of its words occurs, so an ordinary note
costs little, and time grows in step with the text.
"""
