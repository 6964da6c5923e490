"""Turning a bug report into a sealed failing test.

`reading/` and `transcribe/` make a test from the report's own Python code, with no model.
`writing.py` has a model write one, in the phases that `tester.py` defines.
"""
