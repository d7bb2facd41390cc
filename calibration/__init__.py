"""Calibration protocols, installed as baseline_rt.protocols."""
