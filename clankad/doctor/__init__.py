"""The owner's repairs."""
