"""The transcript, the memories drawn from it, and the log of every write."""
