"""Everything that is SQL. The statements are portable; a `Backend` supplies the connection."""
