"""What the work runs on: threads, compiled kernels, the cache and progress."""
