"""Runs inside the project's interpreter, as `failfirst_probe`. PYTEST_DONT_REWRITE

Only the standard library, only Python 3.6's syntax, and only relative imports.
"""
