"""The encrypted database and its key."""
