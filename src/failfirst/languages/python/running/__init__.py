"""Running a Python project's tests, and reading their outcomes.

`runner.py` is the entry point. Outcomes are not parsed from the runner's output. They come from the
*probe* (`probe/`): failfirst's code inside the test process, which writes them to a file called the
*channel*.
"""
