"""A baseline: its statistics, its operations and its file format."""
