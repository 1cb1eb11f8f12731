"""What a policy relies on: feature importance and decision lists."""
