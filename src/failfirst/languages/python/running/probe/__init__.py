"""The probe: failfirst's code that runs inside the project's interpreter. PYTEST_DONT_REWRITE

It is imported as `failfirst_probe`, and `startup.py` starts it. It hooks into the test runner and
reports to failfirst how each test ends. It may use only the standard library, Python 3.6's syntax
and relative imports.
"""
