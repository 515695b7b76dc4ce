"""Background work: the durable queue's worker, and when it looks."""
