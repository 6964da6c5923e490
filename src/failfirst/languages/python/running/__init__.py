"""Running a Python project's tests, and reading their outcomes from the probe."""
