"""Reading Rust files without running them. `rules.py` puts the other modules together."""
