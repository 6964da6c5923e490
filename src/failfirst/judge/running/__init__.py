"""Filling the outcome table: which tests run on which tree, and how often."""
