"""The `failfirst prompt` commands: test an LLM agent and its system prompt.

Terms used throughout this package:

- spec: a YAML file that says what the agent must do, with rules, a decision tree or both.
- suite: a YAML file of tests. Each is a conversation, with mocked tools and expectations.
- agent: what is being tested. It is a model with a prompt and tools, or the user's own code.
- author: a second model, which writes tests or prompts for failfirst.
- version: one system prompt together with the descriptions of its tools.
- hidden test: a test that the author never sees while it writes a prompt.
"""
