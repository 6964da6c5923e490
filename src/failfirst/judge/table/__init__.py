"""The outcome table: a row for each test, and a column for each version of the project's files.

Such a version is called a tree. Nothing here starts a process.
"""
