"""This package is the gate that all text passes before it is stored or sent to a model."""
