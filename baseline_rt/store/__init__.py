"""People, their baselines and their history, in one SQLite file in the data folder."""
