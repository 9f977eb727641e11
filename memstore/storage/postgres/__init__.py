"""A store in one PostgreSQL schema."""
