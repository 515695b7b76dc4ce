"""This package splits text into words and sentences, reads dates in it, and measures its size."""
