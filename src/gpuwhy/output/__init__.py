"""Presents results. Nothing here analyses."""
