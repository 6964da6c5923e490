"""Reading a bug report without a model: find its Python code, and what it says about that code.

Start at `reader.read`. Nothing in this package runs the report's code.
"""
