"""Rust projects that are tested with `cargo test`. `support.py` is the entry point."""
