"""Talks to chat and embedding models, at an OpenAI-compatible endpoint or on this machine."""
