"""failfirst's own programs that run in an image: standard library and Python 3.6 syntax only."""
