"""Checks conversations against a spec's rules, such as "never refund more than was paid".

Start with `checker.py`. docs/rules.md describes how rules are written.
"""
