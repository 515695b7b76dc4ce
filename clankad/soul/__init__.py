"""soul.md: reading, checking and writing it."""
