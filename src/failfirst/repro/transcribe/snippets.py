"""Formatting a piece of a bug report's code together with what it did when it was run.

If no test can be made without a model, these snippets go into the model's first prompt.
"""

import textwrap
from collections.abc import Sequence

from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe import scopes
from failfirst.repro.transcribe.context import ReportContext
from failfirst.repro.transcribe.name_index import format_imports

MAX_CHARACTERS = 2000
_MAX_RESULT_CHARACTERS = 400
_MAX_RESULT_LINES = 12
_MAX_QUOTED_CHARACTERS = 120


def snippet(context: ReportContext, statements: Sequence[ReportStatement], result: str) -> str:
    """Return the statements as a script that stands on its own, with `result` as a comment.

    The script begins with the imports and Django models that the statements use. Half a script
    would mislead, so one longer than MAX_CHARACTERS is replaced by a comment that says so.
    """
    models = context.script.models
    used = scopes.names_undefined(statement.node for statement in statements)
    if any(scopes.names_defined(model.node) & used for model in models):
        statements = [*models, *statements]
        used = scopes.names_undefined(statement.node for statement in statements)

    known = context.names.lines
    lines = [line for name in sorted(used & known.keys()) for line in known[name].split("\n")]
    imports = format_imports(lines, list(context.project.packages.names))
    code = [statement.source for statement in statements]
    script = "\n".join([*imports, *code, _comment(result)])
    if len(script) <= MAX_CHARACTERS:
        return script

    last = statements[-1].source.splitlines()[0][:_MAX_QUOTED_CHARACTERS]
    return _comment(f"The report's code up to `{last}` is too long to repeat here. It {result}")


def _comment(text: str) -> str:
    """Return the text as comment lines, shortened if it is long."""
    lines = text[:_MAX_RESULT_CHARACTERS].splitlines()[:_MAX_RESULT_LINES]
    is_whole = lines == text.splitlines()
    shown = "\n".join(lines) + ("" if is_whole else " [cut short]")
    return textwrap.indent(shown, "# ") + "\n"
