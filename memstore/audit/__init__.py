"""Judge the memory that people already have, and import it, clean it, or stop more from being written.

Secrets were in agents' files long before memstore was. This package asks the same gate that guards a store
about whatever `memstore.sources` reads. No report, baseline or message of it shows a value.

`job` is one run of `memstore admit`. The `auditor` feeds batches of entries to the `examiner`, which turns
them into memories (`vocabulary`, `labels`) and sends them to the gate or a store (`destinations`). Each
decision is described in `findings`, held against the `baseline` in `triage`, and written by `reports`.
`redact` moves values out of files, and `hook` stops a coding agent from writing one.
"""
