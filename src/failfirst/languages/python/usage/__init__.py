"""The record of what each test uses, and selecting tests with it. See docs/selection.md."""
