"""Looking for a test that a patch fails and that the report supports."""
