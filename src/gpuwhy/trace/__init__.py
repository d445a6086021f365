"""The tables that everything reads, and the file that saves them."""
