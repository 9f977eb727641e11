"""Stated limits. Input past one is refused before any expensive work."""

MAX_MEMORY_BYTES = 1024 * 1024
# Of an HTTP request: room for the largest memory, with all but ASCII written as escapes.
MAX_BODY_BYTES = 4 * MAX_MEMORY_BYTES
MAX_NESTING = 32
MAX_KEY_CHARS = 1024
MAX_QUERY_CHARS = 10_000
MAX_NAME_CHARS = 512
# Two names must fit in one entry of a PostgreSQL index, which holds 2,704 bytes.
MAX_NAME_BYTES = 1280
MAX_PINNED = 20
