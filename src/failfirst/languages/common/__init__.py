"""What JavaScript, Go and Rust have in common: reading their files with tree-sitter.

A language describes itself in a subclass of `rules.LanguageRules`. The other modules here use that
description to implement the judge's protocols, and `project.py` puts them together.
"""
