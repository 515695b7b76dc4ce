"""The model that runs on this machine when no server is configured."""
