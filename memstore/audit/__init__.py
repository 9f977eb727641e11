"""Judge the memory that people already have, and import it, clean it, or stop more from being written.

Secrets were in agents' files long before memstore was. This package asks the same gate that guards a store
about whatever `memstore.sources` reads. No report, baseline or message of it shows a value.

A `job` is what one run of `memstore admit` was asked to do. The `auditor` does it: it hands batches of
entries to the `examiner`, which makes memories of them (`translation`, by a `vocabulary`) and sends those to
the gate, or as the `importer` to a store. What is stopped is described in `findings`, held against the
`baseline`, kept in the `report` and written by `reports`.

`redact` moves values out of files, and `hook` stops a coding agent from writing one.
"""
