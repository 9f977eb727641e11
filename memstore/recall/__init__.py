"""Recall finds the memories that bear on a query, and says what the agent may do with them.

`analyzer` turns text into terms, and `index` files memories under them. `ranking` scores the matches, with
`vectors` too in a store that has an embedder. `similar` puts an update first, and `confidence` says whether
any is an answer. Relevance never decides authority: `policies` finds rules by their scope, `intent` reads
what the query is after, and `action` takes the strictest that applies.

The index is our own, and not the database's, so that SQLite and PostgreSQL rank alike, and so that a withheld
word is found only by a reader who is cleared for it. Nothing here touches a database.
"""
