"""Each question has a module or folder here, which returns a typed result."""
