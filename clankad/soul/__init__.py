"""Reads, checks and writes a companion's soul.md and lore, and imports character cards."""
