"""Everything that knows about Python projects: their files, syntax and test runners."""
