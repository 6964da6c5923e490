"""Reads an agent's recorded conversations from log files, for `prompt grade` and `prompt pin`.

Start with `reading.py`. It turns every supported format into the types in `conversation.py`.
"""
