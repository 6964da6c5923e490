"""Decides by running tests. Nothing here imports a model.

`gate.py` decides whether a new test really shows a reported bug, and `seal.py` hashes a test that
does. `judge.py` decides whether a patch fixes a bug without breaking anything.
"""
