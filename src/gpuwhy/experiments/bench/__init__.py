"""Benchmarks of one function or program."""
