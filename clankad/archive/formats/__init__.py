"""One reader for each format. They block, and know nothing of the vault."""
