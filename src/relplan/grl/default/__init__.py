"""The default method: policy iteration by lookahead, on features that it selects itself."""
