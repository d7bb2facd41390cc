"""Headset profiles, installed as baseline_rt.headsets."""
