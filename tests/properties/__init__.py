"""Properties of the parsers. `EXPLORE=50 pytest tests/properties` tries 50 times as many examples, at random."""
