"""History from elsewhere, in named stores."""
