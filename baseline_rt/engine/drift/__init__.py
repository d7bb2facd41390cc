"""Alerts about lasting changes in the signal."""
