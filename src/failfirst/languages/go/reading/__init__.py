"""Reading Go files: which are tests, what they declare, and which lines are cheats."""
