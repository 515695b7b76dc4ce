"""Project notebooks: Markdown notes for coding agents. The files are the truth, and all else is derived."""
