"""Evaluation, source screening and reports."""
