"""Finds the problems in a scope, predicts what fixing each saves, and words the result."""
