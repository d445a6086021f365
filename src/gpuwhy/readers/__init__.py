"""Each file format has one module here. What a file lacks stays null."""
