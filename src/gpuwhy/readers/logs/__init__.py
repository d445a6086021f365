"""The text and CSV that profilers print."""
