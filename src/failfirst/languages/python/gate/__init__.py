"""The gate's rules for a test that is written in Python.

The gate decides whether a newly written test really reproduces a bug report. `rules.py` is the
entry point.
"""
