"""Keeps project notebooks: Markdown notes for coding agents. The files are the record, and all else is derived."""
