"""Lets the companion write first, for a reminder or by its own initiative, and notifies the user."""
