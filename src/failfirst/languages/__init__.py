"""One folder a language. Each implements the protocols in `failfirst/protocols.py`."""
