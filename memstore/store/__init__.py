"""`Store` and the agent handle, and the work behind each of their verbs.

The packages below this one decide things or store things, and know nothing of each other. This is the one
place that joins them, in transactions: it asks the gate, saves the row, updates the index and writes the log.

Start at `host` and `agent`, which hold the public verbs. Every write of a memory goes through `pipeline`.
The other modules are named for their job, such as `review`, `forgetting`, `calls` and `verify`.
"""
