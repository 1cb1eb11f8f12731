"""PDDL text to the same checked model as RDDL, and problems back to text."""
