"""`failfirst prompt lint`: prints the errors and warnings in a spec, in a compiler's style.

A spec is a YAML file that says what an agent must do. Its overlay ties the spec's decision tree to
what users say and what tools return.
"""

import json as json_format
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options

if TYPE_CHECKING:
    from rich.text import Text

    from failfirst.prompt.spec.lint.findings import LintFinding

_STYLES = {"error": "bold red", "warning": "bold yellow"}
_MARGIN_STYLE = "bold blue"
_MAX_LINE_CHARS = 160


def lint(
    spec: Annotated[Path, typer.Argument(help="The agent's spec, in YAML.")],
    overlay: Annotated[
        Path | None,
        typer.Option(help="An overlay kept in its own file.", metavar="FILE", show_default=False),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Count warnings as errors.")] = False,
    json: options.Json = False,
) -> None:
    """Find faults and ambiguities in a spec, with no model.

    Example: failfirst prompt lint spec.yaml --strict
    """
    from failfirst.prompt.spec.lint.linter import lint_file

    findings = lint_file(spec, overlay, strict=strict)
    errors = sum(finding.severity == "error" for finding in findings)
    counts = [_counted(errors, "error"), _counted(len(findings) - errors, "warning")]
    summary = f"{spec}: {' and '.join(filter(None, counts)) or 'no findings'}."
    if json:
        result = {
            "status": "failed" if errors else "passed",
            "exit_code": int(errors > 0),
            "reason": summary if errors else None,
            "spec": str(spec),
            "errors": errors,
            "warnings": len(findings) - errors,
            "findings": [finding.as_json() for finding in findings],
        }
        print(json_format.dumps(result))
    else:
        from failfirst.cli.terminal import console, safe

        _print_findings(findings)
        console().print(safe(summary, "bold" if findings else "green"))
    raise typer.Exit(int(errors > 0))


def _print_findings(findings: "list[LintFinding]") -> None:
    """Print each finding with the line of the spec that it is about."""
    from failfirst.cli.terminal import console

    files = {finding.file for finding in findings if finding.file}
    sources = {name: _source_lines(Path(name)) for name in files}
    terminal = console()
    for finding in findings:
        terminal.print(_format_finding(finding, sources.get(finding.file or "", [])))


def _source_lines(path: Path) -> list[str]:
    """Return a file's lines, or [] if it is not a regular file."""
    # A pipe cannot be read twice.
    return path.read_text("utf-8-sig").split("\n") if path.is_file() else []


def _counted(count: int, noun: str) -> str:
    """Return "1 error" or "2 errors", or "" for none."""
    if count == 0:
        return ""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _format_finding(finding: "LintFinding", source: list[str]) -> "Text":
    """Lay out one finding: its message, its place, its line from `source`, and any hints."""
    from failfirst.cli.terminal import safe
    from failfirst.prompt.spec.lint.findings import format_witness

    def one_line(text: str, style: str = "") -> "Text":
        return safe(text.replace("\n", " "), style)

    style, indent = _STYLES[finding.severity], " " * len(str(finding.line or ""))
    lines = [
        safe(f"{finding.severity}[{finding.code}]: ", style) + one_line(finding.message, "bold")
    ]
    if finding.line:
        lines.append(
            safe(f"{indent}--> ", _MARGIN_STYLE) + one_line(f"{finding.file}:{finding.line}")
        )
        for code in source[finding.line - 1 : finding.line]:
            lines.append(
                safe(f"{finding.line} | ", _MARGIN_STYLE) + safe(code.rstrip()[:_MAX_LINE_CHARS])
            )
    notes = {
        "example": format_witness(finding.witness or {}) if finding.code != "gap" else "",
        "path": " > ".join(finding.path),
        "help": finding.next_step,
    }
    for label, note in notes.items():
        if note:
            lines.append(
                safe(f"{indent} = ", _MARGIN_STYLE) + safe(f"{label}: ", "bold") + one_line(note)
            )
    return safe("\n").join([*lines, safe("")])
