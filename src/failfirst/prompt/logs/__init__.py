"""Recorded conversations. `reading.py` turns log files into the type in `conversation.py`."""
