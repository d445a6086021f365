"""Reschedules the graph after an edit."""
