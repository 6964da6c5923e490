"""Training a model to write tests, or to repair code. Only `learning/` imports torch."""
