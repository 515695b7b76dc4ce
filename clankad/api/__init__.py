"""Serves the REST and WebSocket API, and decides who may call it."""
