"""Erases for good. `targets` finds the words, `plan` all that came from them; `delete_rows` and `scrub` remove it."""
