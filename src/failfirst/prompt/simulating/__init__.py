"""Measures a suite with no model, against an agent that follows the tree and mutants of it.

This is a check on the code that derives tests. So it shares only the parsed spec with that code,
and must not import `vetting`, or the solver and the evaluator in `spec`.
"""
