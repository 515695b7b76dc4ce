"""This package turns what was said into memories. The model proposes, and code decides."""
