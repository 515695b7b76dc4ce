"""Hermes Agent profiles. `plugin/` is copied into each, and runs inside Hermes."""
