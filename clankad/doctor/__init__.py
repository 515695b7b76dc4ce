"""Carries out the owner's repairs: checks, erasure, backups, key changes and renames."""
