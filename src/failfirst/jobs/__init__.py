"""What each command that works on code does from start to end. `cli/`, `api/` and `mcp/` call
these."""
