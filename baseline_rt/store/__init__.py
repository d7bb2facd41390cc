"""People, their baselines and their history, in SQLite."""
