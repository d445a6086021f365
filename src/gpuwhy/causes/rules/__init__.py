"""Each module gives one kind of edge of the dependency graph."""
