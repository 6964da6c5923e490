"""The parts of the public API comparison. `public_api.py` is the way in."""
