"""Storage holds all of the SQL, so that no other package knows a table or a database.

Each module wraps a few tables in a class that lives for one transaction. A memory's text is only ever in
`contents`, where it can be encrypted and really erased; the other tables hold names, numbers and hashes. The
statements are portable, so `sqlite` and `postgres` supply only connections, transactions and locks, behind
the protocols in `backend`. Storage decides nothing: what may be written is settled before it is called.
"""
