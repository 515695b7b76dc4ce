"""Makes profiles for Hermes Agent. `plugin/` is copied into each profile, and runs inside Hermes."""
