"""`failfirst prompt evolve`: updates a prompt after its spec has changed."""
