"""Readers turn a source into entries (see `memstore.audit.entries`), and never write to it.

To read a kind of URL, add a module named after its scheme, such as `postgresql_url`, with a function
`read(url: str, options: ReadOptions) -> Iterator[Entry]`. It can pass its rows to the functions that
read the same tool's SQLite rows, such as `langgraph.store_entries`.
"""
