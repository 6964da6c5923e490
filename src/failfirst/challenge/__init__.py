"""`--challenge`: a model looks for a test that a patch fails, although the patch passes its own.

The challenger (`challenger.py`) sees the report and the patch, and submits a test. The test counts
against the patch only if running it bears the claim out (`admission.py`), and a second model that
never sees the patch finds that the report supports it (`reviewer.py`).
"""
