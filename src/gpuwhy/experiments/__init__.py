"""Experiments, which run code in order to measure it."""
