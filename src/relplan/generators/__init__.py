"""Instances by size or from examples, and curricula."""
