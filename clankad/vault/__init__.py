"""Stores each companion's encrypted database, its key and its backups."""
