"""One module per problem: how to detect it, the edit that fixes it, and its wording."""
