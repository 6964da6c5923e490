"""The tools that a model uses on a workspace. Each phase offers only those that its goal needs.

A tool's docstring and the descriptions of its arguments are sent to the model, so editing them
changes the prompt.
"""
