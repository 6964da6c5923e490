"""The checks, one to a file. Each takes a `CheckContext` and returns findings."""
