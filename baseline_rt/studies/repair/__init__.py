"""`evaluate repair`: what repair recovers, and what it leaves alone."""
