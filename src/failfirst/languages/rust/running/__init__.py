"""Building and running a project's tests. `runner.py` puts the other modules together.

cargo builds the tests, but does not start them. It is given a script that only writes down each
command that it would have run (`recording.py`). failfirst then starts those commands itself, so a
tree is compiled once however often its tests run, and no test runs before the build has been saved.
"""
