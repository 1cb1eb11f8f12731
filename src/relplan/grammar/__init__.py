"""Text to a checked model."""
