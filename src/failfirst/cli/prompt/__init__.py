"""The command line of `failfirst prompt`, with one file for each command.

Each command imports what it needs inside its function, so that `--help` starts quickly. The
function's docstring is its help text.
"""
