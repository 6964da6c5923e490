"""The hosted models that messages, help and docs give as examples.

Providers retire models. To replace one, change it here: tests/agents/test_model_names.py then
lists every page and help text that still has the old name.
"""

ANTHROPIC_MODEL = "anthropic:claude-sonnet-5-6"
OPENAI_MODEL = "openai:gpt-6.2-sol"
SMALL_OPENAI_MODEL = "openai:gpt-6.1-terra"

EXAMPLE_MODELS = (ANTHROPIC_MODEL, OPENAI_MODEL, SMALL_OPENAI_MODEL)


def is_claude(model_name: str) -> bool:
    """Return True for a Claude model, under Anthropic's name for it or a gateway's.

    This goes by the name because the SDK's list of models lags behind each release.
    """
    return "claude" in model_name.lower()
