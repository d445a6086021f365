"""Turns the files that the recorder writes into a trace."""
