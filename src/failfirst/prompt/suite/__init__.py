"""A suite: the YAML file of tests for an LLM agent.

- `model` defines the format. `reading` and `writing` load and save it.
- `assertions` decides whether a conversation, recorded as a `trace`, passes a test.
- `from_spec` copies into a suite what it needs from the spec.
- `seal` hashes a suite, so that later edits can be detected.
"""
