"""Measure how good a suite of tests is, by mutation testing, without calling a model.

A simulated agent does exactly what the spec's decision tree says, and should pass every test. A
mutant is that agent with one mistake, and some test should fail it. Start at `score`.

This package is an independent check on the code that derives tests. So it shares only the parsed
spec with that code, and must not import `vetting`, or the solver and the evaluator in `spec`. Some
logic is written a second time here for that reason.
"""
