"""Talking through a chat app, which keeps a history of its own and sends all of it each time."""
