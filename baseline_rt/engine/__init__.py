"""Samples in, messages out, with no I/O, clock or thread."""
