"""Reads files of device code, and finds the asynchronous copies in each kernel."""
