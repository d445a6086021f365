"""Runs a program under the recorder and turns what it wrote into a trace."""
