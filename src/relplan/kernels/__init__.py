"""What compiled code shares: the kernel cache and random numbers."""
