"""`failfirst prompt mutate`: plants faults in a prompt, to learn which ones its tests catch.

A mutant is the prompt with one fault planted. It is killed if a test fails with it, and it survives
if none does. A survivor shows a gap in the tests. Start with `job.py`.
"""
