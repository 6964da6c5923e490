"""Runs prompt tests against an agent. `job.py` is `failfirst prompt run` from start to end.

A prompt test is a scripted conversation, with mocked tools and assertions about what the agent
does. Agents are not deterministic, so a test may be run several times. Each run is a sample.
"""
