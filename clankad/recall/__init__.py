"""Finds the memories and turns that are relevant to a message."""
