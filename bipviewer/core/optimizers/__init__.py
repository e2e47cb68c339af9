"""Ways to move the features, step by step."""
