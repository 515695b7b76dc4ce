"""Deleting for good: `sought` finds the words, `plan` all that came of them, `carry_out` and `scrub` remove it."""
