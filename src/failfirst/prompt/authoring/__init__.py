"""Builds a suite of prompt tests from a spec. `job.py` is `failfirst prompt tests`.

Tests come from the user, from the spec's decision tree, and from a model. The finished suite is
sealed: it carries a hash of its contents, so that any later edit is noticed.
"""
