"""Frozen, typed descriptions of domains and instances, and their printer."""
