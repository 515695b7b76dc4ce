"""The Clanka daemon, which owns the databases and the connection to the model."""

import os

# These libraries read their switches once, on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
