"""The write gate, which decides whether a memory may be stored, and in what form.

A memory cannot be trusted to describe itself, so the gate works out what it holds. `parsing` checks its
fields, `inspection` finds its classes and values, `repeats` finds their copies, and `judge` applies the
`rules` and the store's mode. `fix` gives the fields that would admit a refused memory, `edits` judges a
change to a stored one, and `waivers` keeps a false alarm from recurring. Nothing here touches a database, so
`Gate` decides exactly as a store would.
"""
