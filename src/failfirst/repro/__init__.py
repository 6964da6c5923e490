"""Turning a bug report into a failing test that is *sealed*: accepted by the gate (the rules that a
new test must meet), and hashed so that nobody can edit it unnoticed.

`reading/` and `transcribe/` make a test from the report's own Python code, with no model.
`writing.py` has a model write one, in the phases that `tester.py` defines.
"""
