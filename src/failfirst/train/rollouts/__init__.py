"""A rollout is a model's one attempt at a task, with the real tools and gate, and its score."""
