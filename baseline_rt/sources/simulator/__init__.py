"""Simulated EEG, with faults that can be switched while it runs."""

from baseline_rt.sources.simulator.generator import Simulator

__all__ = ["Simulator"]
