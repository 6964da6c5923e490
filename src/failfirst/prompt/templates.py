"""Render the Jinja templates in `prompts/`, which hold failfirst's instructions to models."""

import re

import jinja2


def _fenced(text: str) -> str:
    """Put text in a Markdown code block whose fence is longer than any backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


_PROMPTS = jinja2.Environment(
    loader=jinja2.PackageLoader("failfirst.prompt", "prompts"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_PROMPTS.filters["fenced"] = _fenced


def render(name: str, /, **values: object) -> str:
    """Fill in the named template. It is an error if the template uses a value not given."""
    return _PROMPTS.get_template(name).render(values)
