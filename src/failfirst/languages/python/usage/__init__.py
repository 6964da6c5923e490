"""Running only the tests that a patch can affect, in place of a slow suite. See docs/selection.md.

One full run makes a *record* of which functions and files each test uses. `selector.py` is the
entry point, `store.py` makes and updates the record, and `selection.py` picks tests with it.
"""
