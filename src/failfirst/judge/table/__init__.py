"""The outcome table: one row a test, one column a tree. Nothing here starts a process."""
