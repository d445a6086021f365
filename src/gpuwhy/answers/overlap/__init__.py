"""How copies and kernels overlap, or could."""
