"""Imports chat history from other apps into the named stores of the archive, and exports it again."""
