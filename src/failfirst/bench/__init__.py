"""`failfirst bench`: run failfirst on many bugs, and score it by their real fixes and tests.

`plan.py` decides what to do. `job.py`, the driver, carries that out, and hands each piece of work
to a process of its own (`worker.py`). `scoring/` compares the results with the real fixes.
"""
