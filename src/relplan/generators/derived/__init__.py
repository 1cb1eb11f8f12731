"""Instances of any size, derived from examples."""
