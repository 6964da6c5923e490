"""The command line. Each command reads its options, calls a job, and prints the result.

Commands import what they need inside their functions, so that `failfirst --help` starts quickly.
"""
