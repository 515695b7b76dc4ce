"""Runs background work: the jobs queued in each vault, and the schedule that looks for them."""
