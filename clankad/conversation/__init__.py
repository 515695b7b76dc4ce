"""This package is the one pipeline that every message goes through."""
