"""The vocabulary that every other package shares: memories, records, classes, actions, names and errors.

It does no input or output and imports nothing else of memstore, so any layer can use it, and a command
that only prints its help stays quick to start.
"""
