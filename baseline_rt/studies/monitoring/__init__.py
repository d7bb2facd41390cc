"""How well the engine judges a signal: drift, reliability, tracking and calibration."""
