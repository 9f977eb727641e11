"""Audit and migrate the stores that people already have. The interface is `memstore admit`.

`sources` and `readers` turn files into entries, `vocabulary` turns records into memories, `judge` asks the
gate, and `reports` prints the findings. Nothing that leaves `judge` holds a value.
"""
