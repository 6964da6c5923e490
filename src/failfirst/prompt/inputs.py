"""Load the spec that a command was given, and lint it before any model request is paid for.

A spec is the YAML file that says what an LLM agent must do. It has rules that every conversation
must meet, a decision tree, or both. Its overlay, which may be a separate file, says where the
tree's variables get their values.
"""

import shlex
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.rules.model import EXAMPLE_RULE
from failfirst.prompt.spec.lint.linter import lint_file, lint_spec
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.spec.model import Spec

_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class CheckedSpec:
    """A spec in which lint found no errors, with the path that it was read from."""

    path: Path
    spec: Spec
    caution: str | None = None
    """A message for the user if lint found warnings, and otherwise None."""


def checked_rules(path: Path) -> CheckedSpec:
    """Load a spec for a command that needs its rules. Raises InputError."""
    checked = checked_spec(path)
    if not checked.spec.rules:
        raise InputError(f"{path} has no rules.", f"Add some under `rules`. {EXAMPLE_RULE}")
    return checked


def checked_spec(path: Path, overlay: Path | None = None) -> CheckedSpec:
    """Load a spec with rules, a tree or both. Raises InputError if lint finds an error."""
    spec = load_spec(path, overlay)
    findings = lint_spec(spec)
    lint_arguments = [str(path)]
    if overlay:
        lint_arguments += ["--overlay", str(overlay)]
    advice = (
        f"Run `failfirst prompt lint {shlex.join(lint_arguments)}` to see each one, with its line."
    )
    if any(finding.severity == "error" for finding in findings):
        with_lines = (each for each in lint_file(path, overlay) if each.severity == "error")
        errors = [f"{each.file}:{each.line}: {each.message}" for each in with_lines]
        cause = "\n".join([f"{path} has {len(errors)} error(s).", *errors[:_ERRORS_SHOWN]])
        raise InputError(cause, advice)
    caution = f"{path} has {len(findings)} warning(s). {advice}" if findings else None
    return CheckedSpec(path, spec, caution)
