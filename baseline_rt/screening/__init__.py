"""Source screening: which earlier recordings or baselines resemble today's."""
