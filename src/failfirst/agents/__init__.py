"""The machinery that lets a model work with tools. It knows nothing about any one task.

Work is done in phases (`phase.py`): a phase has a goal, some tools, and hand-offs, which are the
tools that end it. `conversation.py` asks a model for tool calls until it makes a hand-off,
`requester.py` sends each request, and `budget.py` limits what is spent.
"""
