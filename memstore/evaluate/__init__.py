"""This package reproduces the study that memstore is built on, for `memstore eval` and `memstore reproduce`.

The study found that ranking alone cannot keep a mislabelled secret out of an answer. To check that, and
that the gate helps, a *packet* of scenarios (`packet.py`) is written to a real store in each mode of the
gate (`runner.py`). The study's retrieval strategies (`baselines.py`) and memstore's own recall then answer
each query, and are scored on whether they chose the right action. `claims.py` runs the packets that
ship with memstore, as `study.toml` lists them. The store itself uses nothing from here.
"""
