"""Decision lists over features: their text, acting on them, and distilling them from a policy."""
