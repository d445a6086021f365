"""Predictions of a run, made by editing its graph and scheduling that anew."""
