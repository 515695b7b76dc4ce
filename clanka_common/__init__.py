"""Code that the daemon and its clients share, such as where files are. It imports neither of them."""
