"""Everything that changes a memory. Start with pipeline.py."""
