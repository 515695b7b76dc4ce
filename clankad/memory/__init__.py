"""Stores the transcript, the memories derived from it, and the log of every write."""
