"""Headsets that BrainFlow drives."""
