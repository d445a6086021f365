"""Where the time went, and what to fix."""
