"""The gate where agents already write. Each integration imports its own library, and this imports none."""
