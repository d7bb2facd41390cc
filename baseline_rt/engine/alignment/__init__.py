"""Whitening and recentring, fixed or tracked online."""
