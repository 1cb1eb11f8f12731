"""Bundled domains and worlds, and finding a file by name."""
