"""Learning a baseline, by a protocol or passively."""
