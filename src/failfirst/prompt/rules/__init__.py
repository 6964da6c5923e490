"""Rules over a conversation. `checker.py` is the way in, and docs/rules.md gives the format."""
