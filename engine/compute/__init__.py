"""How work is run: compiled kernels, threads, batches, progress, and the shared filters."""
