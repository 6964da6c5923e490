"""Writing a patch that passes a sealed test, without ever seeing that test.

Start at `loop.py`, which has a repairer (`repairer.py` for a model, `agent.py` for --agent) hand in
a patch, judges it, and reports back until it is proven or the rounds run out.
"""
