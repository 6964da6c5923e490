"""Transcription: turning the example in a bug report into a failing test, without a model.

The report's code is run. If a statement goes wrong in the way that the report says, it is copied
into a test. Start at `attempt.transcribe`.
"""
