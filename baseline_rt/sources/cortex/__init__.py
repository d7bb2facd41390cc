"""Emotiv headsets, through Cortex."""
