"""One module per file format. What a file lacks stays null."""
