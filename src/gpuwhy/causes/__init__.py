"""The dependency graph of a trace, which says why everything waited, with its critical path and its scopes."""
