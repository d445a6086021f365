"""From a trace to its dependency graph: why everything waited. All inference is here."""
