"""Opens and manages companions. A companion is a soul and its vault."""
