"""Facts about CUDA, GPUs, languages and libraries."""
