"""The Python interface. `failfirst/__init__.py` lists its public names."""
