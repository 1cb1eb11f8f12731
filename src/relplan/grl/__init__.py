"""Learners of general policies, their networks and their files."""
