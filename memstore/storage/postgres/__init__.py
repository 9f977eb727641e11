"""The PostgreSQL back end, for a store that agents on several machines share. A store is one schema.

It runs the same SQL as SQLite does, so this package holds only what a server adds: connections that fail
(`connection`), round trips that cost time (`transaction`), and writers that run side by side (`sharing`).
`backend` puts these behind the `Backend` interface, and creates and migrates the schema.
"""
