"""What the daemon and its clients must agree on, such as where files are. It imports neither of them."""
