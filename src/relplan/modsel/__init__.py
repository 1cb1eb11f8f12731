"""Modular self-organization: many tasks spread over a few planning modules."""
