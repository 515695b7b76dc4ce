"""Talk to a Clanka daemon. Start at `clanka_client.client.Client`."""
