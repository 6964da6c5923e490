"""Runs the tests whose results fill the outcome table.

The table has a row for each test, and a column for each tree: a version of the project's files,
such as the code without the patch. `plan.py` says which tests run on which tree, and how often.
"""
