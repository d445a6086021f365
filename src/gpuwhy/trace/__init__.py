"""The tables that everything reads, the saved file, and facts about CUDA."""
