"""Other people's files and stores, read as text that knows where it is written.

Agents keep memory in many formats, and `admit`, `redact` and the hook must agree on what a file says. So the
formats are known only here. This package judges nothing, writes to no source, and runs nothing that it reads.

`discovery` turns arguments into sources, and `files` chooses a reader for each. A reader yields `entries`,
whose locations lead back to a line and a column through `offsets`. The paths where agents keep memory, and
the keys that tools use, are data: paths.toml and fields.toml.
"""
