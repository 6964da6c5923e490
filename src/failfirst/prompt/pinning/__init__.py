"""`failfirst prompt pin`: turns a recorded conversation into a test. Start with `job.py`."""
