"""The rules that give the dependency graph its edges, with one module for each reason to wait."""
