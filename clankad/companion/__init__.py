"""A soul and its vault, opened together."""
