"""Running streams and their state, independent of any transport."""
