"""Which kernels copy asynchronously."""
