"""Files to an MDP, relational or navigation."""
