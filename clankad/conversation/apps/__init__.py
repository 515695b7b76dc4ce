"""This package serves chat apps, which keep a history of their own and send all of it with each request."""
