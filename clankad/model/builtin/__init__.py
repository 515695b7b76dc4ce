"""Downloads and runs a model on this machine when no server is configured."""
