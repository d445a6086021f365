"""One module per question, each returning a typed result."""
