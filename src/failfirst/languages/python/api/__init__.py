"""The parts of the comparison of a project's public API before and after a patch.

`../public_api.py` is the entry point. `search.py` chooses the names, and `comparison.py` compares
each one.
"""
