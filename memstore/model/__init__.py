"""The types and names that every other package shares.

A memory has two shapes. A caller passes and gets back the types in `fields`, in which values are withheld.
Inside the store it is a `Record`, which keeps the real text, and a `Span` for each stretch to withhold.
`classes` says what can be sensitive, `actions` what an agent may do with a memory, and `namespaces` where one
lives. Nothing here does input or output, or imports the rest of memstore, so any layer can use it.
"""
