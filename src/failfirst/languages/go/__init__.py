"""Go. `support.py` is the entry point, `reading/` reads files, and `running/` runs tests."""
