"""Everything that knows about Python projects: their files, syntax and test runners.

Start at `project.py`, which puts the parts together. Three terms are used throughout. The *base* is
the project before the patch. A *workspace* is a throwaway copy of the base, with some changes, in
which commands run. The *probe* (`running/probe/`) is failfirst's code that runs inside the
project's own interpreter and reports what the tests do.
"""
