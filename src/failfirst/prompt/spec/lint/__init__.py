"""`failfirst prompt lint`: find mistakes in a spec without calling a model. Start at `linter`."""
