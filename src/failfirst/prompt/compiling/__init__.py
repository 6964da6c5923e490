"""`failfirst prompt compile`: has a model revise a prompt until its tests pass.

The starting prompt is the seed, and the model that revises it is the author. The author sees only
the visible tests. The hidden tests are run once, at the end, to show whether the result works on
cases that it was not tuned on. Start with `job.py`, and then `search.py`.
"""
