"""A checked model to batched kernels."""
