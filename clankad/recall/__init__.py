"""Finding what bears on a message."""
