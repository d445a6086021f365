"""The loops that a program runs, and which of them is its step."""
