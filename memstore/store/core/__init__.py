"""What every verb stands on: the database, one transaction, the caller and the saved settings."""
