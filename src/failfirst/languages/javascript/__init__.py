"""JavaScript and TypeScript, under vitest, jest and `node --test`. Start at `support.py`."""
