"""The gate's rules for a test that is written in Python."""
