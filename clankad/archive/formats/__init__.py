"""Holds one reader for each import format. The readers block, and know nothing of the vault."""
