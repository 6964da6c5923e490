"""`failfirst mcp`: a coding agent does the tester's and the repairer's work through MCP tools, and
failfirst judges it.

`server.py` speaks the protocol, and puts each call in a `CallQueue`. `run_tools.py` takes the call
that starts a run, and `driver.py` takes the calls of that run's phases.
"""
