"""Prompts are Markdown templates, kept in a `prompts` folder beside the code that uses them."""

import re
from collections.abc import Callable

import jinja2

_MAX_REPORT_CHARACTERS = 40_000


def renderer(package: str) -> Callable[..., str]:
    """Return a function that fills in one of a package's templates, given its name without
    `.md`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"fenced": _fenced, "shortened": _shortened}

    def render(name: str, /, **values: object) -> str:
        return environment.get_template(f"{name}.md").render(values)

    return render


def _fenced(text: str) -> str:
    """Return the text as a Markdown code block, with a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"


def _shortened(text: str) -> str:
    """Return the text, with its middle cut out if it is very long."""
    half = _MAX_REPORT_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[... cut ...]\n{text[-half:]}"
