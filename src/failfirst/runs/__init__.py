"""What a run stores on disk (`*_record.py`, `folder.py`), and the words that describe it."""
