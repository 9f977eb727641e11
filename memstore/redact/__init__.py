"""Move the values of memory files into the store, and leave their refs. The interface is `memstore redact`.

`pieces` cuts a file's text into strings, `finding` and `search` place the values in them, `labels` gives each
the words to be found by, `textfile` reads and replaces the file, and `plan` joins them.
"""
