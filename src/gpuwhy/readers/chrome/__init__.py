"""Traces in Chrome's JSON format."""
